# The quick part of `make lint`, with the pinned tools: make install-dev && .venv/bin/pre-commit install
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check --fix
        language: unsupported
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format
        language: unsupported
        types: [python]
      - id: import-contracts
        name: import contracts
        entry: .venv/bin/lint-imports
        language: unsupported
        types: [python]
        pass_filenames: false
