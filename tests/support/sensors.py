"""A sensor's ticks in this process, with the cursor kept between them as the daemon keeps it."""

import dagster as dg


class Ticks:
    def __init__(self, definitions, instance, name):
        self.definitions, self.instance, self.cursor = definitions, instance, None
        self.sensor = definitions.resolve_sensor_def(name)

    def __call__(self):
        """The run that it asks for, or its reason for none."""
        context = dg.build_sensor_context(self.instance, self.cursor, definitions=self.definitions)
        result = self.sensor.evaluate_tick(context)
        self.cursor = result.cursor
        assert not any(reaction.error for reaction in result.dagster_run_reactions or ())
        return result.run_requests[0] if result.run_requests else result.skip_message

    def run(self, request):
        job = self.definitions.resolve_job_def(request.job_name)
        return job.execute_in_process(
            request.run_config, self.instance, request.partition_key, tags=request.tags, raise_on_error=False
        )
