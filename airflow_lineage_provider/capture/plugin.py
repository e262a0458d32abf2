from airflow.plugins_manager import AirflowPlugin


class LineageProviderPlugin(AirflowPlugin):
    name = "lineage_provider"
