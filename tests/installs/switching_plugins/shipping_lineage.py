import attrs
from airflow.providers.openlineage.extractors import BaseExtractor, OperatorLineage
from openlineage.client.event_v2 import Dataset
from openlineage.client.facet_v2 import RunFacet


class ShipExtractor(BaseExtractor):
    @classmethod
    def get_operator_classnames(cls):
        return ["ShipOperator"]

    def _execute_extraction(self):
        return OperatorLineage(outputs=[Dataset("s3://shipped", self.operator.parcel)])


@attrs.define
class TeamFacet(RunFacet):
    state: str


def team_facets(task_instance, state):
    return {"team": TeamFacet(state.value)}
