"""What a Celery worker is started with: `celery -A pipelines.orchestration.worker worker`."""

from dagster_celery.app import app

from pipelines.orchestration.execution.celery_executor import tls_settings

app.conf.update(tls_settings(app.conf.broker_url))
