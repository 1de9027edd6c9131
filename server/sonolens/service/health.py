"""A container's health check: `python -m sonolens.service.health` fails unless the local server answers."""

import httpx

from sonolens.service.settings import Settings

if __name__ == "__main__":
    settings = Settings()
    # No data is sent, and the certificate may name only the outside address.
    url = f"{'https' if settings.lan else 'http'}://127.0.0.1:{settings.port}/healthz"
    httpx.get(url, verify=False, trust_env=False).raise_for_status()
