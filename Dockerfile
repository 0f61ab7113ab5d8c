FROM python:3.12-slim

# "gpu" adds CuPy, with the CUDA libraries that it needs from PyPI.
ARG EXTRA=""
COPY . /src
RUN pip install --no-cache-dir -c /src/requirements-dev.txt "/src${EXTRA:+[$EXTRA]}" \
    && rm -r /src \
    && useradd --create-home ids

USER ids
WORKDIR /home/ids
# The package's own folder is read-only to this user. Kernels are compiled for the processor that
# runs them, so this happens at the first start and not here.
ENV NUMBA_CACHE_DIR=/home/ids/.cache/numba
RUN mkdir -p "$NUMBA_CACHE_DIR"

CMD ["faust", "-A", "stream_ids", "worker"]
