#!/bin/sh
# An image's two install steps. They need uv, and also run without Docker, from the repository root:
#   EXTRAS=exr sh docker/install.sh dependencies api|worker PREFIX
#   sh docker/install.sh project api|worker PREFIX
set -eu
step=$1 role=$2 prefix=$3
export VIRTUAL_ENV="$prefix/venv" UV_COMPILE_BYTECODE=1

if [ "$step" = dependencies ]; then
    set -- --requirements pyproject.toml --constraint constraints.txt
    for extra in $(echo "$EXTRAS" | tr , ' '); do
        set -- "$@" --extra "$extra"
    done
    if [ "$role" = api ]; then
        set -- "$@" --excludes docker/api-excludes.txt
    fi
    uv venv "$VIRTUAL_ENV"
    uv pip install "$@"
else
    uv pip install --no-deps .
    if [ "$role" = worker ]; then
        XDG_CACHE_HOME="$prefix/cache" "$VIRTUAL_ENV/bin/unshade" models pull
        chmod -R a+rX "$prefix/cache"
    fi
fi
