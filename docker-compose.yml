# echo "UNSHADE_API_KEYS=$(openssl rand -hex 24)" > .env
# docker compose up --build                                    CPU workers
# docker compose --profile gpu up --build --scale worker=0     GPU workers
name: unshade

x-service: &service
  env_file:
    - path: .env  # any setting in docs/operations.md
      required: false
  environment:
    UNSHADE_REDIS_URL: redis://redis:6379/0
    UNSHADE_STORE_URL: file:///data
    UNSHADE_API_KEYS:  # from the shell or .env; the API does not start without one
  volumes:
    - files:/data
  depends_on:
    redis:
      condition: service_healthy
  restart: unless-stopped
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 330s  # above the longest job, so that stopping never interrupts one

services:
  redis:
    image: redis:7.2-alpine
    command: redis-server --appendonly yes --appendfsync always --maxmemory-policy noeviction
    volumes:
      - queue:/data
    healthcheck:
      test: redis-cli ping | grep -q PONG
      interval: 5s
      start_period: 60s
    restart: unless-stopped

  api:
    <<: *service
    build: {context: ., dockerfile: docker/Dockerfile, target: api}
    ports:
      - ${UNSHADE_PUBLISH:-127.0.0.1:8000}:8000

  worker:
    <<: *service
    build: {context: ., dockerfile: docker/Dockerfile, target: worker-cpu}

  worker-gpu:
    <<: *service
    profiles: [gpu]
    build: {context: ., dockerfile: docker/Dockerfile, target: worker-cuda}
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu]}

volumes:
  files:
  queue:
