"""Airflow's simple auth manager with rights per DAG, which it lacks. Airflow imports this file, not pytest."""

from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager

FORBIDDEN = {"limited": {"shop_marts"}}


class PerDagAuthManager(SimpleAuthManager):
    def is_authorized_dag(self, *, method, user, access_entity=None, details=None):
        if details and details.id in FORBIDDEN.get(user.username, ()):
            return False
        return super().is_authorized_dag(method=method, user=user, access_entity=access_entity, details=details)
