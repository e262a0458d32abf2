"""A ferry line's pipeline, written in other habits than the examples and with no word of lineage."""

import csv
import io
import os
import tempfile
from datetime import timedelta
from pathlib import Path

from airflow.providers.amazon.aws.hooks.s3 import S3Hook
from airflow.providers.amazon.aws.transfers.local_to_s3 import LocalFilesystemToS3Operator
from airflow.providers.amazon.aws.transfers.s3_to_sql import S3ToSqlOperator
from airflow.providers.amazon.aws.transfers.sql_to_s3 import SqlToS3Operator
from airflow.providers.common.compat.sdk import DAG, ObjectStoragePath, task
from airflow.providers.common.sql.operators.generic_transfer import GenericTransfer
from airflow.providers.common.sql.operators.sql import SQLColumnCheckOperator, SQLExecuteQueryOperator
from airflow.providers.postgres.hooks.postgres import PostgresHook
from airflow.providers.standard.operators.bash import BashOperator

WORK = os.environ["FERRIES_DIR"]
PG = {
    "PGHOST": "{{ conn.ferries.host }}",
    "PGPORT": "{{ conn.ferries.port }}",
    "PGUSER": "{{ conn.ferries.login }}",
    "PGPASSWORD": "{{ conn.ferries.password }}",
    "PGDATABASE": "ferries",
}


def bash(task_id, command):
    return BashOperator(task_id=task_id, bash_command=command, env=PG, append_env=True)


def sql(task_id, text, **more):
    return SQLExecuteQueryOperator(task_id=task_id, conn_id="ferries", sql=text, **more)


def csv_rows(path):
    with Path(path).open(newline="") as file:
        yield from csv.reader(file)


with DAG("ferries_intake", schedule=None):
    bash(
        "bookings",
        r"""
        set -euo pipefail
        SRC="${FERRIES_DIR}/in/bookings.csv.gz"
        [ -s "$SRC" ] || { echo "no bookings at $SRC" >&2; exit 1; }
        psql -qc 'TRUNCATE "Landing"."Bookings"'
        gunzip -c "$SRC" | tail -n +2 | psql -v ON_ERROR_STOP=1 -c '\copy "Landing"."Bookings" FROM STDIN WITH CSV'
        """,
    )
    bash(
        "sailings",
        f"""cd {WORK}/in && psql "$FERRIES_URL" -X --single-transaction --set ON_ERROR_STOP=on <<-'SQL'
            \\timing on
            SET search_path TO "Landing";
            DELETE FROM SAILINGS;
            \\COPY SAILINGS (SAILING_ID, VESSEL, FROM_PORT, TO_PORT, DEPARTED) FROM 'sailings.csv' DELIMITER ';' CSV
            ANALYZE SAILINGS;\nSQL""",
    )
    bash("fuel", f"{WORK}/bin/load.sh fuel ")

    @task
    def weather(port):
        report = S3Hook().read_key(f"met/{port}.json", "ferries")
        PostgresHook("ferries").insert_rows('"Landing".weather', [(port, report)], target_fields=["port", "report"])

    @task(retries=1, retry_delay=timedelta(seconds=1))
    def vessels(ti=None):
        with tempfile.TemporaryDirectory() as folder:
            path = S3Hook().download_file("s3://ferries/fleet/vessels.tsv", local_path=folder)
            if ti.try_number == 1:
                raise ConnectionError("The harbour's link dropped")
            hook = PostgresHook("ferries")
            hook.run("DELETE FROM VESSEL")
            hook.copy_expert("COPY VESSEL (CODE, NAME, CAPACITY) FROM STDIN", path)

    @task
    def crew():
        import pandas as pd

        frame = pd.read_csv(io.StringIO(S3Hook().read_key("s3://ferries/fleet/crew.csv")))
        engine = PostgresHook("ferries").get_sqlalchemy_engine()
        frame.to_sql("crew", engine, schema="ops", if_exists="append", index=False)

    @task
    def keep_notice():
        work = ObjectStoragePath(f"file://{WORK}")
        with (work / "in" / "notice.txt").open() as source, (work / "out" / "notice.txt").open("w") as target:
            target.write(source.read().upper())

    weather.expand(port=["oban", "tiree"])
    vessels()
    crew()
    keep_notice()
    S3ToSqlOperator(
        task_id="tariffs",
        s3_bucket="ferries",
        s3_key="fleet/tariffs.csv",
        sql_conn_id="ferries",
        schema="fin",
        table="fin.tariff",
        parser=csv_rows,
    )

with DAG("ferries_model", schedule=None):
    tickets = sql(
        "tickets",
        """
        INSERT INTO TICKET AS T (REF, SAILING_ID, EMAIL, FARE, CABIN)
        SELECT DISTINCT ON (B."BookingRef") B."BookingRef", "SailingId", LOWER(BTRIM("PassengerEmail")),
               "Fare"::NUMERIC(8, 2), COALESCE("Extras" #>> '{cabin,class}', 'deck')
        FROM "Landing"."Bookings" B
        WHERE NOT "Extras" ? 'test'
        ORDER BY B."BookingRef", "Fare" DESC
        ON CONFLICT (REF) DO UPDATE SET (FARE, CABIN) = (EXCLUDED.FARE, EXCLUDED.CABIN)
        WHERE T.FARE IS DISTINCT FROM EXCLUDED.FARE
        """,
    )
    sailings = sql(
        "sailings",
        """
        MERGE INTO SAILING S
        USING (SELECT *, FROM_PORT || '-' || TO_PORT AS LEG FROM "Landing".SAILINGS) N ON S.ID = N.SAILING_ID
        WHEN MATCHED AND N.DEPARTED IS NULL THEN DELETE
        WHEN MATCHED THEN UPDATE SET DEPARTED_AT = DEPARTED AT TIME ZONE 'Europe/London'
        WHEN NOT MATCHED THEN INSERT VALUES (SAILING_ID, UPPER(VESSEL), LEG, DEPARTED, DEFAULT)
        """,
    )
    heads = sql(
        "heads",
        """
        UPDATE SAILING SET PAX = C.N
        FROM (SELECT SAILING_ID, COUNT(DISTINCT REF) FILTER (WHERE FARE >= %(least)s) FROM TICKET GROUP BY 1) C (SID, N)
        WHERE ID = SID
        """,
        parameters={"least": 0},
    )
    sql(
        "load_factor",
        """
        CREATE OR REPLACE VIEW "LoadFactor" ("Route", "Full", "Before") AS
        SELECT ROUTE, ROUND(100.0 * PAX / NULLIF(CAPACITY, 0), 1), LAG(PAX) OVER W
        FROM SAILING JOIN VESSEL ON CODE = VESSEL_CODE
        WINDOW W AS (PARTITION BY ROUTE ORDER BY DEPARTED_AT)
        """,
    )
    sql(
        "price_list",
        [
            "DROP TABLE IF EXISTS FIN.PRICE_LIST_NEW",
            "CREATE TABLE FIN.PRICE_LIST_NEW (LIKE FIN.PRICE_LIST INCLUDING ALL)",
            "INSERT INTO FIN.PRICE_LIST_NEW SELECT ROUTE, NET * (1 + VAT) FROM FIN.TARIFF",
            "ALTER TABLE FIN.PRICE_LIST RENAME TO PRICE_LIST_OLD",
            "ALTER TABLE FIN.PRICE_LIST_NEW RENAME TO PRICE_LIST",
            "DROP TABLE FIN.PRICE_LIST_OLD",
        ],
    )
    sql(
        "gales",
        """
        DO $body$
        DECLARE
            GALE CONSTANT INT := 34;
            FOUND_ROWS BIGINT;
        BEGIN
            IF EXISTS (SELECT 1 FROM "Landing".WEATHER) THEN
                TRUNCATE WARNING;
                INSERT INTO WARNING (PORT, GUST)
                SELECT W.PORT, MAX(G.VALUE::INT)
                FROM "Landing".WEATHER W, LATERAL JSONB_ARRAY_ELEMENTS_TEXT(W.REPORT -> 'gusts') G
                GROUP BY W.PORT HAVING MAX(G.VALUE::INT) >= GALE;
                GET DIAGNOSTICS FOUND_ROWS = ROW_COUNT;
                RAISE NOTICE 'warnings: %', FOUND_ROWS;
            END IF;
        END $body$;
        """,
    )
    sql(
        "retire_crew",
        """
        WITH GONE AS (DELETE FROM CREW WHERE LAST_YEAR < %s AND RANK <> ALL (%s) RETURNING *)
        INSERT INTO FORMER_CREW SELECT INITCAP(NAME), LAST_YEAR FROM GONE
        """,
        parameters=(2020, ["master"]),
    )
    bash("fuel_cost", f"PGOPTIONS='-c search_path=fin,ops' psql -1 -v ON_ERROR_STOP=1 -v duty=1.1 -f {WORK}/fuel.sql")
    check_fares = SQLColumnCheckOperator(
        task_id="check_fares", conn_id="ferries", table="TICKET", column_mapping={"FARE": {"min": {"geq_to": 0}}}
    )
    takings = SQLExecuteQueryOperator.partial(task_id="takings", conn_id="ferries").expand(
        sql=[
            f"DROP TABLE IF EXISTS FIN.TAKINGS_{key}; "
            f"SELECT {key}, SUM(FARE) TAKEN INTO FIN.TAKINGS_{key} FROM TICKET GROUP BY ROLLUP ({key})"
            for key in ("CABIN", "SAILING_ID")
        ]
    )
    tickets >> check_fares >> [takings, heads]
    sailings >> heads

with DAG("ferries_publish", schedule=None):
    SqlToS3Operator(
        task_id="prices",
        sql_conn_id="ferries",
        query="SELECT ROUTE, GROSS AS PRICE FROM FIN.PRICE_LIST WHERE GROSS > %(floor)s",
        parameters={"floor": 0},
        s3_bucket="ferries",
        s3_key="web/prices.csv",
        replace=True,
    )
    GenericTransfer(
        task_id="costs",
        source_conn_id="ferries",
        destination_conn_id="ferries_bi",
        sql="SELECT * FROM FIN.FUEL_COST",
        destination_table="COSTS",
        preoperator="TRUNCATE COSTS",
    )
    bash(
        "manifest",
        r"""
        set -eo pipefail
        OUT=$FERRIES_DIR/out; mkdir -p "$OUT"
        QUERY="SELECT T.EMAIL, S.ROUTE FROM OPS.TICKET T JOIN OPS.SAILING S ON S.ID = T.SAILING_ID"
        psql -c "\copy ($QUERY) TO STDOUT CSV HEADER" 2>/dev/null | gzip -9 > "$OUT/manifest.tmp"
        mv "$OUT/manifest.tmp" "$OUT/manifest.csv.gz"
        echo "wrote $(zcat "$OUT/manifest.csv.gz" | wc -l) lines at $(date +%T)"
        """,
    ) >> LocalFilesystemToS3Operator(
        task_id="send_manifest",
        filename=f"{WORK}/out/manifest.csv.gz",
        dest_key="s3://ferries/coastguard/manifest.csv.gz",
        replace=True,
    )

    @task
    def cabins():
        frame = PostgresHook("ferries").get_df("SELECT * FROM FIN.TAKINGS_CABIN WHERE CABIN IS NOT NULL")
        with tempfile.NamedTemporaryFile(suffix=".json") as file:
            frame.to_json(file.name)
            S3Hook().load_file(file.name, "board/cabins.json", "ferries", replace=True)

    @task.bash(env=PG, append_env=True)
    def warnings():
        return """psql -Atc 'COPY OPS.WARNING TO STDOUT' \\
            | psql -d ferries_bi -c 'TRUNCATE ALERTS' -c 'COPY ALERTS FROM STDIN'"""

    cabins()
    warnings()
