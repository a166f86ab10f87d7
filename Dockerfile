# Two images: `--target service` (the default) and `--target worker`. docs/deployment.md explains both.

FROM python:3.11-slim AS base
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore PYTHONUNBUFFERED=1
# A new named volume takes the owner of the folder that it covers.
RUN useradd --uid 10001 --create-home paceline && install --directory --owner paceline /data
WORKDIR /data

FROM base AS wheel
COPY . /source
RUN pip wheel --no-deps --wheel-dir /wheel /source

FROM base AS worker
# torch.compile and C++ Timers need the compiler, `git@` addresses ssh, and counting instructions Valgrind.
RUN apt-get update && apt-get install --yes --no-install-recommends g++ git openssh-client valgrind \
    && rm -rf /var/lib/apt/lists/*
ARG TORCH_VERSION=2.13.0
# pip's default index has the torch for CUDA 13. PyTorch's own have one for older drivers, and a far smaller one for CPUs.
ARG TORCH_INDEX=""
RUN pip install ${TORCH_INDEX:+--index-url "$TORCH_INDEX"} "torch==$TORCH_VERSION"
COPY --from=wheel /wheel /wheel
RUN pip install /wheel/*.whl
ENV PACELINE_SPOOL=/data/spool
USER 10001
CMD ["paceline", "run", "ops"]

FROM base AS service
COPY --from=wheel /wheel /wheel
RUN pip install "$(echo /wheel/*.whl)[server,postgres]"
USER 10001
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "from urllib.request import *; build_opener(ProxyHandler({})).open('http://127.0.0.1:8000/healthz', timeout=4)"]
CMD ["paceline", "serve", "--host", "0.0.0.0", "--port", "8000"]
