"""What runs inside Airflow's processes: it writes down facts, redacts them and returns."""
