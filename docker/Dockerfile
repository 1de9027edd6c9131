FROM python:3.11-slim AS build
WORKDIR /src
COPY . .
RUN python -m venv /opt/sonolens && /opt/sonolens/bin/pip install --no-cache-dir . && /opt/sonolens/bin/pip uninstall --yes pip setuptools

FROM python:3.11-slim
COPY --from=build /opt/sonolens /opt/sonolens
RUN useradd --system --uid 10001 sonolens && install -d -o sonolens -m 0700 /state
ENV PATH=/opt/sonolens/bin:$PATH ORT_DISABLE_TELEMETRY=1 PYTHONUNBUFFERED=1 SONOLENS_STATE_DIR=/state
USER 10001
VOLUME /state
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=20s CMD ["python", "-m", "sonolens.service.health"]
CMD ["sonolens", "serve"]
