FROM python:3.11-slim-bookworm AS build

# The default PyTorch for Linux is built for CUDA 13, and serves CPUs too. Name one of PyTorch's
# own indexes here: the CPU-only one for an image several GB smaller, or one for an older driver.
ARG TORCH_INDEX_URL=""
ENV PIP_NO_CACHE_DIR=1 PATH=/opt/siftwell/bin:$PATH
RUN python -m venv /opt/siftwell
WORKDIR /source

# PyTorch has a layer of its own, so that a change to the code does not fetch it again.
COPY constraints.txt .
RUN pip install ${TORCH_INDEX_URL:+--extra-index-url "$TORCH_INDEX_URL"} \
    --constraint constraints.txt torch
COPY . .
RUN pip install --constraint constraints.txt .
# Scoring compiles the CPU kernels into the package, so a container starts with none to compile.
RUN cd /tmp && printf 'text\nFine, I suppose.\n' \
    | SIFTWELL_HOME=/tmp/home siftwell score - --threshold 1 --output warm.parquet


FROM python:3.11-slim-bookworm

ARG SYSTEM_PACKAGES=""
RUN if [ -n "$SYSTEM_PACKAGES" ]; then apt-get update \
    && apt-get install --yes --no-install-recommends $SYSTEM_PACKAGES \
    && rm -rf /var/lib/apt/lists/*; fi
RUN useradd --create-home --uid 10001 siftwell \
    && install --directory --owner siftwell /var/lib/siftwell /files
COPY --from=build /opt/siftwell /opt/siftwell
ENV PATH=/opt/siftwell/bin:$PATH SIFTWELL_HOME=/var/lib/siftwell PYTHONUNBUFFERED=1
USER 10001
WORKDIR /var/lib/siftwell
ENTRYPOINT ["siftwell"]
CMD ["worker"]
