"""What a load balancer and Prometheus ask for."""

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from siftwell.api.access import AnyCaller, TheService
from siftwell.api.metrics import ServiceCollector
from siftwell.store.clock import database_time

router = APIRouter(tags=["monitoring"])


@router.get("/healthz")
async def health() -> dict[str, str]:
    """The process answers."""
    return {"status": "ok"}


@router.get("/readyz")
def readiness(service: TheService) -> dict[str, str]:
    """The database answers. Redis is not asked: jobs are accepted and kept while it is down."""
    service.database.fetch(database_time)
    return {"status": "ok"}


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def metrics(service: TheService, caller: AnyCaller) -> Response:
    """The figures within the token's reach, in Prometheus's text format."""
    collector = ServiceCollector(service, caller.reach)
    return Response(generate_latest(collector), media_type=CONTENT_TYPE_LATEST)
