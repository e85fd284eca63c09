# Three images, built from the repository root:
#   docker build -f docker/Dockerfile --target api -t unshade-api .
# and likewise the targets worker-cpu and worker-cuda.
# Dependencies are a layer below the source, so a change to the code rebuilds only a small layer.

FROM python:3.15-slim-bookworm AS base
RUN useradd --uid 10001 --create-home unshade && install -d -o unshade -g unshade /data
# The default model is built into XDG_CACHE_HOME, which is read-only. Later downloads, such as
# zhou2015, go to UNSHADE_CACHE_DIR.
ENV PATH=/opt/unshade/venv/bin:$PATH \
    XDG_CACHE_HOME=/opt/unshade/cache \
    UNSHADE_CACHE_DIR=/tmp/unshade-cache \
    MALLOC_ARENA_MAX=2 \
    UV_NO_CACHE=1

FROM base AS builder
WORKDIR /source
COPY constraints.txt pyproject.toml ./
COPY docker/install.sh docker/api-excludes.txt docker/
RUN pip install --no-cache-dir --constraint constraints.txt uv
# heic brings GPL code. To leave it out: --build-arg EXTRAS=exr,raw
ARG EXTRAS=exr,heic,raw

FROM builder AS dependencies-api
RUN sh docker/install.sh dependencies api /opt/unshade

FROM builder AS dependencies-cpu
RUN UV_TORCH_BACKEND=cpu sh docker/install.sh dependencies worker /opt/unshade

# PyPI's torch carries the CUDA libraries, so the host needs only the driver.
FROM builder AS dependencies-cuda
RUN sh docker/install.sh dependencies worker /opt/unshade

FROM base AS api
COPY --from=dependencies-api /opt/unshade /opt/unshade
RUN --mount=target=/source --mount=from=builder,source=/usr/local/bin/uv,target=/usr/local/bin/uv \
    cd /source && sh docker/install.sh project api /opt/unshade
USER 10001
ENV UNSHADE_HOST=0.0.0.0 UNSHADE_PORT=8000
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=30s CMD \
    python -c "import urllib.request as r; r.urlopen('http://127.0.0.1:$UNSHADE_PORT/livez')"
CMD ["unshade", "api"]

FROM base AS worker
ENV HF_HUB_OFFLINE=1 UNSHADE_HEARTBEAT_FILE=/tmp/heartbeat
HEALTHCHECK --interval=10s --start-period=60s CMD \
    find "$UNSHADE_HEARTBEAT_FILE" -mmin -1 | grep -q .
CMD ["unshade", "worker"]

FROM worker AS worker-cpu
COPY --from=dependencies-cpu /opt/unshade /opt/unshade
RUN --mount=target=/source --mount=from=builder,source=/usr/local/bin/uv,target=/usr/local/bin/uv \
    cd /source && HF_HUB_OFFLINE=0 sh docker/install.sh project worker /opt/unshade
USER 10001

FROM worker AS worker-cuda
COPY --from=dependencies-cuda /opt/unshade /opt/unshade
RUN --mount=target=/source --mount=from=builder,source=/usr/local/bin/uv,target=/usr/local/bin/uv \
    cd /source && HF_HUB_OFFLINE=0 sh docker/install.sh project worker /opt/unshade
USER 10001
ENV UNSHADE_DEVICE=cuda NVIDIA_DRIVER_CAPABILITIES=compute,utility
