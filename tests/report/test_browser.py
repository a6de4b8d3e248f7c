from datetime import date

import pytest

from mwaa_cutover.model.records import Note
from mwaa_cutover.preflight.findings import Waived
from mwaa_cutover.report.files import Files
from mwaa_cutover.report.judge import judge
from tests.report.browser import CHROMIUM, chromium
from tests.report.estate import NOW, Estate, company

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="no chromium on PATH; on Debian: apt-get install chromium")

MARKUP = """"'></title></svg></pre></script><img src=//127.0.0.1:9/x onerror=alert(1)><u>{{ 7*7 }}</u>&amp;<!--"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report. Any request beyond the file, dialog, script error or refusal by its policy fails the test."""
    files, seen, pages = Files.at(tmp_path, "shop"), [], []

    def show(estate, **options):
        files.write(judge(estate.reading))
        pages.append(page := browser.new_page(viewport={"width": 1200, "height": 900}, **options))
        page.on("request", lambda request: seen.append(request.url))
        page.on("dialog", lambda dialog: (seen.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda message: seen.append(message.text))
        page.on("pageerror", lambda error: seen.append(error.message))
        page.goto(files.html.as_uri())
        return page

    yield show
    pages[0].close()
    assert seen == [files.html.as_uri()]


def test_markup_stays_text_wherever_users_can_write(show):
    def marked(place):
        places.append(text := f"{place}{MARKUP}")
        return text

    places = []
    waiver = {
        "rule": "sla",
        "dags": marked("glob"),
        "reason": marked("why"),
        "owner": marked("who"),
        "expires": "2028-01-01",
    }
    estate = Estate(waivers=[waiver]).add("a", description=marked("note"), owners=(marked("owner"),))
    estate.add(marked("id")).link("a", f"id{MARKUP}").link("a", marked("sensed"), "sensor")
    estate.find("warning", "a", message=marked("message"))
    estate.find("info", "a", waived=Waived("warning", marked("waived"), "data", date(2028, 1, 1)))
    estate.note(Note(marked("item"), marked("Reason"))).act(
        NOW, marked("command"), ticket=marked("ticket"), plan=MARKUP
    )
    estate.reading.ledger.content["a"].differences.append(marked("run"))
    estate.reading.unread["survey"] = marked("error")
    page = show(estate)
    assert (page.locator("img, u").count(), page.locator("script").count()) == (0, 1)
    shown = page.locator("main").text_content()
    assert [text for text in places if text not in shown] == []
    assert f"note{MARKUP}" in page.locator("#dag-a .about").get_attribute("title")


def test_without_scripts_a_timeline_has_old_runs_then_dark_time_then_new_runs_in_other_colours(show):
    page = show(Estate().add("a"), java_script_enabled=False)
    parts = [page.locator(f"#dag-a .strip .{name}") for name in ("old", "dark", "new")]
    old, dark, new = (part.bounding_box() for part in parts)
    assert old["x"] + old["width"] <= dark["x"] < dark["x"] + dark["width"] <= new["x"]
    assert len({part.evaluate("it => getComputedStyle(it).fill") for part in parts}) == 3
    assert "1.2 s" in page.locator("#dag-a").inner_text()
    assert not page.locator("#finder").is_visible()


def test_a_large_report_is_folded_and_can_be_searched_followed_and_printed(show):
    page = show(company(60).add("doubler", "reporting-1", trouble="doubled", owners=("Zoë",)))
    rows = page.locator(".wave .dag:visible")
    assert rows.count() == 0
    assert "doubler" in page.locator("#foremost .dag").first.inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= 1200

    page.get_by_role("searchbox").fill("ZOË reporting")
    assert rows.evaluate_all("rows => rows.map(row => row.id)") == ["dag-doubler"]
    page.get_by_role("searchbox").fill("")
    page.get_by_role("checkbox").check()
    assert 1 < rows.count() == page.locator(".wave .dag:is(.fault, .caution)").count() < 60

    page.get_by_role("searchbox").fill("no such DAG")
    page.locator("#concerns").get_by_role("link", name="doubler").click()
    assert 0 <= page.locator("#dag-doubler").bounding_box()["y"] < 900

    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert rows.count() == 61
