# Postgres, the service and workers. Settings come from .env; docs/deployment.md has the steps.
name: paceline

x-password: &password ${POSTGRES_PASSWORD:?copy .env.example to .env and set POSTGRES_PASSWORD}

x-worker-environment: &worker-environment
  PACELINE_URL: http://service:8000
  PACELINE_PROJECT: ${PACELINE_PROJECT:-ops}
  PACELINE_TOKEN: ${PACELINE_TOKEN:-}
  PACELINE_REPO: ${PACELINE_REPO:-}
  PACELINE_CACHE: /data/cache
  PACELINE_LOCKS: /data # The workers share this volume, and so take turns.
  SUITES: ${PACELINE_SUITES:-benchmarks}
  TORCH_VERSION: ${TORCH_VERSION:-2.13.0}

# No `init`: it would keep the token in an environment that measured code can read.
x-worker: &worker
  restart: on-failure:5
  command:
    - sh
    - -c
    - |
      if [ -z "$$PACELINE_TOKEN" ]; then
        echo "No token yet. Run: docker compose exec service paceline project create $$PACELINE_PROJECT"
        echo "Then set PACELINE_TOKEN in .env, and run docker compose up again."
        exit 0
      fi
      if [ -n "$$PACELINE_REPO" ]; then
        exec paceline worker $$SUITES
      fi
      # With no repository, measure torch itself, whose release stands for the commit.
      exec paceline run ops --commit "torch-$$TORCH_VERSION" --branch main
  volumes:
    - spool:/data
  depends_on:
    service:
      condition: service_healthy

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: paceline
      POSTGRES_DB: paceline
      POSTGRES_PASSWORD: *password
    volumes:
      - postgres:/var/lib/postgresql/data
    networks: [database]
    shm_size: 256mb
    healthcheck:
      # Over TCP, because the server that runs during first-time set-up listens only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, paceline, --dbname, paceline]
      interval: 5s
      timeout: 5s
      retries: 24

  service:
    build:
      context: .
      target: service
    restart: unless-stopped
    stop_grace_period: 30s # The service gives open requests 20 seconds.
    init: true
    env_file:
      - path: service.env # Any further PACELINE_* settings, such as sign-in and forge credentials.
        required: false
    environment:
      PACELINE_DB: postgresql+psycopg://paceline@postgres/paceline
      PGPASSWORD: *password # Not in the URL, where @, / and % would need escaping.
      PACELINE_PUBLIC_URL: ${PACELINE_PUBLIC_URL:-http://localhost:${PACELINE_PORT:-8000}}
    ports:
      - ${PACELINE_BIND:-127.0.0.1}:${PACELINE_PORT:-8000}:8000
    networks: [default, database]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - from urllib.request import *; build_opener(ProxyHandler({})).open('http://127.0.0.1:8000/healthz', timeout=4)
      interval: 10s
      timeout: 5s
      start_period: 60s
    depends_on:
      postgres:
        condition: service_healthy

  worker-cpu:
    <<: *worker
    build:
      context: .
      target: worker
      args:
        TORCH_VERSION: ${TORCH_VERSION:-2.13.0}
        TORCH_INDEX: ${TORCH_CPU_INDEX:-}
    environment:
      <<: *worker-environment
      PACELINE_TESTBED: cpu

  worker-gpu:
    <<: *worker
    profiles: [gpu]
    build:
      context: .
      target: worker
      args:
        TORCH_VERSION: ${TORCH_VERSION:-2.13.0}
        TORCH_INDEX: ${TORCH_GPU_INDEX:-}
    environment:
      <<: *worker-environment
      PACELINE_TESTBED: gpu
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]

networks:
  # Workers run the code that they measure, so they have no route to Postgres.
  database:
    internal: true

volumes:
  postgres:
  spool:
