from playwright.sync_api import expect

from tests.console.finding import button, rows
from tests.knowledge.samples import pdf, picture
from tests.knowledge.test_routes import PAGE


def test_a_doubled_upload_makes_one_run_for_each_file_and_says_what_became_of_it(cli, serve, tmp_path):
    cli.env["SUREFOOT_EMBEDDING_MODEL"] = "none"
    files = {"lamps.pdf": pdf(PAGE), "same.md": b"Brass."}
    for name, body in files.items():
        (tmp_path / name).write_bytes(body)
    cli.json("kb", "add", "t", *files, "--date", "2024-05-06", "--meta", "team=ops")
    files |= {"lamps.pdf": pdf(PAGE, picture(612, 792), PAGE), "新.md": b"Tin."}
    site = serve()
    page, keys = site.open("/knowledge"), []
    page.on("request", lambda request: request.method == "POST" and keys.append(request.headers["idempotency-key"]))
    expect(rows(page, "Documents")).to_have_count(2)
    button(page, "Add documents").click()
    chosen = [{"name": name, "mimeType": "text/plain", "buffer": body} for name, body in files.items()]
    page.locator("input[type=file]").set_input_files(chosen)
    button(page.get_by_role("dialog"), "Upload").dblclick()
    for said in (
        "lamps.pdf Replaced the earlier document · 3 pages · Date 2024-05-06 · team=ops",
        "Skipped as scanned, so not searchable: p. 2",
        "same.md Unchanged",
        "新.md Added",
    ):
        expect(page.get_by_text(said)).to_be_visible()
    assert len(set(keys)) == len(site.read("/runs", flow="knowledge-upload")) == 3


def test_a_found_table_shows_each_figure_in_its_column(cli, serve, tmp_path):
    cli.env["SUREFOOT_EMBEDDING_MODEL"] = "none"
    (tmp_path / "oil.csv").write_text("Item,First quarter,Second quarter\nParaffin,,75\n")
    cli.json("kb", "add", "t", "oil.csv")
    page = serve().open("/knowledge?q=paraffin")
    expect(page.locator("article tr").last.locator("td")).to_have_text(["Paraffin", "", "75"])
