"""What `explain`, `check` and `doctor` work out before anything runs.

isolation            keeps Airflow from writing or printing; the next three lines are imported only inside it
dags                 loads DAG files and forecasts their tasks
rendering, context   expand and render a task with no run
catalogs             the database's catalog, or what stands in for it
unknowns             values known only at run time, and templates that survive them
forecast             a task's expected lineage
golden, recorded     the file that holds the forecasts, and the columns in it
breakage             who still reads what a change removes
health, namespaces   the doctor's findings
"""
