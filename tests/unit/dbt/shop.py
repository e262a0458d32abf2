"""The dbt project in tests/fixtures/dbt_shop, with its source table."""

import shutil

from devtools.processes import ROOT


def prepare_shop(database, folder):
    """Gives the variables that the project's profile reads."""
    shutil.copytree(ROOT / "tests/fixtures/dbt_shop", folder)
    database.execute(
        "CREATE SCHEMA raw; CREATE TABLE raw.orders (id int, email text, amount int);"
        "INSERT INTO raw.orders VALUES (1, 'A@example.com', 5), (2, 'a@example.com', 50)"
    )
    return {"SHOP_PORT": str(database.port), "SHOP_PASSWORD": database.password, "SHOP_DATABASE": database.database}
