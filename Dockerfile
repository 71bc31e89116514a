FROM python:3.11-slim-bookworm AS build
WORKDIR /source
RUN python -m venv /opt/checkpoint
COPY requirements.txt .
RUN /opt/checkpoint/bin/pip install --no-cache-dir --no-deps -r requirements.txt
COPY . .
RUN /opt/checkpoint/bin/pip install --no-cache-dir --no-deps .

FROM python:3.11-slim-bookworm
RUN useradd --system --uid 10001 --no-create-home --home-dir /data checkpoint \
    && install -d -o checkpoint -m 0700 /data
COPY --from=build /opt/checkpoint /opt/checkpoint
ENV PATH=/opt/checkpoint/bin:$PATH CHECKPOINT_DATA_DIR=/data PYTHONUNBUFFERED=1
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=120s \
    CMD ["python", "-c", "import http.client as h, sys; c = h.HTTPConnection('127.0.0.1', 8000, timeout=4); c.request('GET', '/readyz'); sys.exit(c.getresponse().status != 200)"]
CMD ["checkpoint-server", "serve", "--host", "0.0.0.0", "--port", "8000"]
