"""The service, on a real socket of this machine."""

import io
import os
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

import lotwise
from lotwise.core.settings import ServeSettings
from lotwise.service.serving import listening

pytestmark = pytest.mark.filterwarnings("ignore::lotwise.core.errors.LotwiseWarning")
TOKEN = "a-secret-of-some-length"
HOSTILE = "<img src=x onerror=alert(1)>"
BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


@contextmanager
def served(path, **settings):
    with listening(path, ServeSettings(port=0, **settings)) as (server, door):
        thread = threading.Thread(target=server.run, args=([door],))
        thread.start()
        try:
            with httpx.Client(
                base_url=f"http://127.0.0.1:{door.getsockname()[1]}", trust_env=False, timeout=60
            ) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="module")
def model(market, tmp_path_factory):
    path = tmp_path_factory.mktemp("served") / "model"
    schools = market.test[::40].select("lat", "lon", grade="bedrooms")
    features = {"school": {"nearest": schools, "take": "grade"}}
    lotwise.fit(market.train.with_columns(pl.col("id") + HOSTILE), out=path, effort="fast", features=features)
    return path


@pytest.fixture(scope="module")
def client(model):
    with served(model, max_batch=200, max_body_mb=0.5) as client:
        yield client


@pytest.fixture(scope="module")
def roll(market):
    rows = market.test[:60].clone()
    rows[1, "bedrooms"], rows[2, "condition"], rows[3, "lat"], rows[4, "floor_area"], rows[5, "date"] = (
        None,
        "odd",
        None,
        1e6,
        None,
    )
    return rows


def records(rows):
    return rows.with_columns(pl.col(pl.Date).cast(pl.String)).to_dicts()


def test_answers_equal_the_command_lines_alone_together_and_at_once(client, model, roll, cli):
    roll.write_csv("roll.csv")
    cli("value", model, "roll.csv", "--out", "values.csv", "--level", "80")
    expected = pl.read_csv("values.csv").to_dicts()
    assert client.post("/value?level=80", json=records(roll)).json() == expected
    with ThreadPoolExecutor(8) as pool:
        assert (
            list(pool.map(lambda row: client.post("/value?level=80", json=[row]).json()[0], records(roll)))
            == expected
        )
    with open("roll.csv", "rb") as sent, open("values.csv", "rb") as written:
        assert (
            client.post("/value-file?name=roll.csv&level=80", content=sent.read()).content == written.read()
        )
    assert client.post("/value", json=[]).json() == []


def test_explain_what_if_and_model(client, model, roll):
    assert client.post("/explain", json=records(roll)[0]).json() == lotwise.explain(model, roll[0]).to_dict()
    place = {"lat": roll["lat"][0], "lon": roll["lon"][0], "value": 1}
    answer = client.post(
        "/what-if",
        json={"properties": records(roll), "set": ["floor_area+10"], "add_places": {"school": [place]}},
    ).json()
    assert answer["totals"]["risen"] > 50
    names = {column["name"] for column in client.get("/model").json()["columns"]}
    assert names == set(client.get("/openapi.json").json()["components"]["schemas"]["Property"]["properties"])
    assert names == set(roll.columns) - {"price"}
    assert "POST /explain" in client.get("/docs").text


@pytest.mark.parametrize(
    ("field", "cell"), [("floor_area", "large"), ("lat", 91), ("date", "1/2/2023"), ("type", ["flat"])]
)
def test_a_bad_field_is_named(client, roll, field, cell):
    answer = client.post("/value", json=[records(roll)[0] | {field: cell}])
    assert (answer.status_code, answer.json()["detail"][0]["loc"][:3]) == (422, ["body", 0, field])


def test_limits_and_the_host(client, roll):
    assert client.post("/value", json=records(roll) * 4).status_code == 413
    assert client.post("/value", content=b" " * 600_000).status_code == 413
    assert (
        client.post(
            "/value", content=iter([b" " * 300_000] * 2), headers={"Content-Type": "application/json"}
        ).status_code
        == 413
    )
    assert client.post("/value-file?name=roll.gpkg", content=b"x").status_code == 422
    assert client.get("/model", headers={"Host": "example.com"}).status_code == 400
    assert client.get("/health", headers={"Host": "localhost:1"}).json() == {"status": "ok"}


def test_another_address_needs_a_token(model, cli, monkeypatch):
    monkeypatch.delenv("LOTWISE_TOKEN", raising=False)
    assert "needs a token" in cli("serve", model, "--host", "0.0.0.0").err
    with served(model, token=TOKEN) as client:
        for path in ("/model", "/map", "/docs", "/openapi.json"):
            codes = [
                client.get(path, headers={"Authorization": f"Bearer {each}"}).status_code
                for each in ("wrong", TOKEN)
            ]
            assert (client.get(path).status_code, *codes) == (401, 401, 200)


def test_a_replaced_model_is_picked_up_and_a_broken_one_is_not(small, tmp_path, caplog):
    path, asked = tmp_path / "model", records(small[:1])
    lotwise.fit(small, out=path)
    dearer = lotwise.fit(small.with_columns(pl.col("price") * 2))
    with served(path) as client:

        def values_until(is_done):
            seen, start = [], time.monotonic()
            while not (seen and is_done(seen[-1])) and time.monotonic() < start + 30:
                seen.append(client.post("/value", json=asked).raise_for_status().json()[0]["value"])
            return seen

        (first,) = values_until(bool)
        path.write_bytes(path.read_bytes()[:500])
        assert set(values_until(lambda _: "Still serving the earlier model" in caplog.text)) == {first}
        assert "is damaged" in caplog.text
        dearer.save(path)
        assert values_until(lambda value: value != first)[-1] == dearer.value(small[:1])["value"][0]


def test_schemathesis_finds_no_server_error(client, tmp_path):
    words = (
        f"run {client.base_url}/openapi.json --checks not_a_server_error --max-examples 25 --seed 1 "
        "--phases coverage,fuzzing"
    )
    program = os.path.join(os.path.dirname(sys.executable), "schemathesis")
    done = subprocess.run(
        [program, *words.split()],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        env=os.environ | {"NO_PROXY": "127.0.0.1"},
    )
    assert done.returncode == 0, done.stdout[-3000:]


@pytest.mark.skipif(not BROWSER and not os.environ.get("CI"), reason="Chromium is not installed")
def test_the_page_in_a_browser(client, model, roll, tmp_path):
    roll.write_csv(tmp_path / "roll.csv")
    with sync_playwright() as playwright:
        page, faults, requests = playwright.chromium.launch(executable_path=BROWSER).new_page(), [], []
        page.on("console", lambda message: faults.append(message.text) if message.type == "error" else None)
        page.on("pageerror", faults.append)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(str(client.base_url))
        value = page.locator("#value")
        expect(page.locator("#grid th")).to_have_count(7)
        expect(page.locator("#grid")).to_contain_text(HOSTILE)
        for act in (
            lambda: page.fill("[name=floor_area]", "170"),
            lambda: page.click("canvas", position={"x": 280, "y": 230}),
        ):
            before = value.inner_text()
            with page.expect_response("**/explain") as response:
                act()
            expect(value).not_to_have_text(before)
            sent = pl.DataFrame([response.value.request.post_data_json])
            expect(value).to_have_text(f"{lotwise.value(model, sent)['value'][0]:,.0f}")
        page.set_input_files("#file", tmp_path / "roll.csv")
        with page.expect_download() as download:
            page.click("#download")
        assert pl.read_csv(io.BytesIO(download.value.path().read_bytes()))["value"].equals(
            lotwise.value(model, roll)["value"]
        )
    assert faults == []
    assert all(url.startswith(str(client.base_url)) for url in requests)
