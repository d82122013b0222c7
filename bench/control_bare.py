"""The baseline for reads: FastAPI, one query and the same answer, with nothing else in the way."""

import os
import sys

import uvicorn
from fastapi import FastAPI
from sqlalchemy import create_engine
from sqlalchemy.orm import Session

from evenwire_control.core.postgresql import parse_url
from evenwire_control.services import models
from evenwire_control.services.answers import Service


def main() -> None:
    url = parse_url(os.environ["EVENWIRE_DATABASE_URL"])
    engine = create_engine(url, isolation_level="AUTOCOMMIT", pool_size=8)
    app = FastAPI()

    @app.get("/v1/services/{service_id}")
    def get_service(service_id: str) -> Service:
        with Session(engine) as db:
            return Service.model_validate(db.get(models.Service, service_id))

    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")


if __name__ == "__main__":
    main()
