"""Extractors in the plugins folder, which imports Airflow's operators at the top as users' code does."""

from airflow.providers.standard.operators.bash import BashOperator

from airflow_lineage_provider import TaskLineage, extractor


class ShipOperator(BashOperator):
    def __init__(self, *, parcel, **kwargs):
        super().__init__(bash_command="true", **kwargs)
        self.parcel = parcel


@extractor(ShipOperator)
def shipped(operator):
    return TaskLineage(outputs=[f"s3://shipped/{operator.parcel}"])
