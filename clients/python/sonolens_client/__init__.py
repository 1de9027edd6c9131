"""A client for a Sonolens server, blocking (`Client`) and async (`AsyncClient`)."""

from sonolens.result import Result
from sonolens_client.asynchronous import AsyncClient
from sonolens_client.blocking import Client
from sonolens_client.messages import ServerError

__all__ = ["AsyncClient", "Client", "Result", "ServerError"]
