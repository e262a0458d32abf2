"""Where there is no graph to show, the page says what to do next."""

import pytest

pytest.importorskip("playwright")

from playwright.sync_api import expect

from airflow_lineage_provider.server.page import bundle
from airflow_lineage_provider.server.page.export import export_html
from devtools.browser import search, settle
from tests.unit.page.looking import cards, click
from tests.unit.page.pipeline import pipeline


def test_an_empty_store_says_to_run_a_dag_and_then_fills(tab, serve, empty_store):
    tab.goto(serve(empty_store))
    expect(tab.get_by_role("status")).to_contain_text("Run a DAG")
    empty_store.ingest(pipeline())
    tab.get_by_role("button", name="Look again").click()
    expect(tab.get_by_role("button", name="table app.raw.users")).to_be_visible()


def test_loading_and_a_server_that_does_not_answer(tab, serve, store):
    held = []
    tab.route("**/page/overview*", lambda route: held.append(route))
    with tab.expect_request("**/page/overview*"):
        tab.goto(serve(store))
    expect(tab.get_by_role("status")).to_contain_text("You can search meanwhile")
    held[0].abort()
    expect(tab.get_by_role("status")).to_contain_text("Check that it is running")
    tab.unroute("**/page/overview*")
    tab.get_by_role("button", name="Try again").click()
    expect(tab.get_by_role("button", name="table app.raw.users")).to_be_visible()


@pytest.mark.parametrize("view", ["dag=finance&task=never_ran", "node=dataset:0000000000000001", "node=dag:gone"])
def test_a_link_to_what_is_not_there_leads_to_the_overview(tab, serve, store, view):
    tab.goto(f"{serve(store)}#{view}")
    tab.get_by_role("button", name="Go to the overview").click()
    expect(tab.get_by_role("button", name="table app.raw.users")).to_be_visible()


def test_a_server_with_a_token_asks_for_it(tab, serve, store):
    tab.goto(serve(store, "a-throwaway-token"))
    for token in ("wrong", "a-throwaway-token"):
        expect(tab.get_by_role("heading")).to_have_text("This server needs its token")
        tab.get_by_label("Token").fill(token)
        click(tab, "Open")
    expect(tab.get_by_role("button", name="table app.raw.users")).to_be_visible()


def test_an_install_without_the_page_says_how_to_get_it(tab, serve, store, monkeypatch, tmp_path):
    monkeypatch.setattr(bundle, "BUNDLE", tmp_path / "missing.html")
    assert tab.goto(serve(store)).status == 503
    expect(tab.locator("body")).to_contain_text("pip install --force-reinstall")


def test_an_export_of_a_part_says_where_its_answers_are_cut_short(tab, store, tmp_path):
    (file := tmp_path / "part.html").write_text(export_html(store, "mart.summary"), encoding="utf-8")
    tab.goto(file.as_uri())
    settle(tab)
    assert len(cards(tab)) == 5
    assert "staging.users" not in file.read_text(encoding="utf-8")
    search(tab, "ledger.booked")
    expect(tab.get_by_role("complementary")).not_to_contain_text("a part of a longer answer")
    search(tab, "orders.amount")
    expect(tab.get_by_role("complementary")).to_contain_text("a part of a longer answer")


def test_the_theme_follows_the_system_until_the_user_picks_one(tab, serve, store):
    tab.emulate_media(color_scheme="dark")
    tab.goto(serve(store))
    expect(tab.locator("body")).to_have_css("background-color", "rgb(11, 17, 30)")
    click(tab, "Use the light theme")
    expect(tab.locator("body")).to_have_css("background-color", "rgb(246, 248, 251)")
