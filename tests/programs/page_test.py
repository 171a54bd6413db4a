"""Labels rows on the page that `label --report` writes, and runs the command that it shows.

Usage: page_test.py PROGRAM_DIRECTORY [UNITTEST_ARGS...]
Set LAYERWISE_SCREENSHOTS to a directory to get a screenshot of each round.
"""

import os
import random
import shlex
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from browser import Browser
from selenium.webdriver.common.keys import Keys

sys.path.append(str(Path(__file__).parent.parent / "released"))
from inputs import CLASS_NAMES, read_csv, write_csv, write_documents, write_images, write_mixed

PROGRAM = Path(sys.argv.pop(1)).resolve() / "label"
MARKUP = '</script><img src=x onerror="console.error(1)"><!-- &amp; \'"` ${x} \\'
QUICK = ["--recipe", "sylvester"]


class PageTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.home = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        (cls.home / "layerwise-label").symlink_to(PROGRAM)  # the installed name
        cls.browser = Browser(cls.home / "Downloads")
        cls.addClassCleanup(cls.browser.driver.quit)

    def setUp(self):
        self.directory = Path(tempfile.mkdtemp(dir=self.home))
        self.rng = random.Random(1)

    def tearDown(self):
        self.assertEqual(self.browser.get_console_messages(), [])

    def run_command(self, command):
        """Opens the command's report, and returns the rows of its output."""
        environment = os.environ | {"HOME": str(self.home), "PATH": str(self.home)}
        result = subprocess.run(
            command, shell=True, cwd=self.directory, env=environment, capture_output=True
        )
        self.assertEqual(result.returncode, 0, result.stderr)
        words = shlex.split(command)
        self.browser.open(self.directory / words[words.index("--report") + 1])
        return read_csv(self.directory / words[words.index("--out") + 1])

    def run_first_round(self, data, count, *flags, report="ask.html"):
        outputs = ["--save", "first.model", "--out", "ask.csv", "--report", report]
        arguments = ["layerwise-label", data, "--suggest", str(count), *outputs, *flags]
        return self.run_command(shlex.join(arguments))

    def run_next_round(self, expected_labels):
        self.browser.download_labels()
        rows = self.run_command(self.browser.get_next_command())
        given = {row["id"]: row["label"] for row in rows if row["label"]}
        self.assertEqual(given, expected_labels)
        return rows

    def check_layout(self, name):
        for suffix, width in (("narrow", 390), ("wide", 1280)):
            self.browser.resize(width, 800)
            self.assertFalse(self.browser.has_horizontal_overflow())
            self.browser.save_screenshot(f"{name}_{suffix}")

    def label_two_rounds(self, data, classes, check_content, *flags):
        browser = self.browser
        rows = self.run_first_round(data, 9, *flags)
        asked = sorted((row for row in rows if row["ask"]), key=lambda row: int(row["ask"]))
        ids = browser.get_row_ids()
        self.assertEqual(ids, [row["id"] for row in asked])
        check_content(ids)

        # The first round is typed, with a reload in the middle. Its last row is skipped.
        for index, row_id in enumerate(ids[:-1]):
            browser.press_keys(classes[row_id], Keys.ENTER)
            if index == 3:
                browser.driver.refresh()
        browser.press_keys(Keys.ENTER)
        self.assertEqual(browser.find(".progress").text, "8 of 9 labelled, 1 skipped")
        labels = {row_id: classes[row_id] for row_id in ids[:-1]}
        self.run_next_round(labels)

        # The second round is picked, by mouse and by number key. No prediction is preselected.
        self.assertEqual(browser.get_answers()[:9], [""] * 9)
        self.assertCountEqual(browser.get_class_names(), CLASS_NAMES)
        self.assertFalse(set(ids) & set(browser.get_row_ids()[:9]))
        ids = browser.get_row_ids()
        check_content(ids)
        for index, row_id in enumerate(ids[:7]):
            if index % 2 == 0:
                browser.click_class(classes[row_id])
            else:
                browser.press_keys(str(browser.get_class_names().index(classes[row_id]) + 1))
            labels[row_id] = classes[row_id]
            if index == 1:
                self.check_layout(data)
        rows = self.run_next_round(labels)
        correct_count = sum(row["class"] == classes[row["id"]] for row in rows)
        self.assertGreaterEqual(correct_count, 0.8 * len(rows))

    def test_two_rounds_on_a_table(self):
        path = self.directory / "orders.csv"
        classes = write_mixed(path, self.rng, 60)
        rows = {row["id"]: row for row in read_csv(path)}

        def check_cells(ids):
            names = [name for row_id in ids for name in rows[row_id]]
            cells = [cell for row_id in ids for cell in rows[row_id].values()]
            self.assertEqual(self.browser.get_properties(".card dt"), names)
            self.assertEqual(self.browser.get_properties(".card dd"), cells)

        self.label_two_rounds(path.name, classes, check_cells, "--budget", "0.05")

    def test_two_rounds_on_documents(self):
        path = self.directory / "it's notes"
        classes = write_documents(path, self.rng, 60)
        for document in path.iterdir():
            document.write_text(f"{document.read_text()}\n  {MARKUP}\n")

        def check_texts(ids):
            texts = [(path / name).read_text() for name in ids]
            self.assertEqual(self.browser.get_properties(".document"), texts)

        self.label_two_rounds(path.name, classes, check_texts, "--budget", "0.05")

    def test_two_rounds_on_images(self):
        classes = write_images(self.directory / "images", self.rng, 30, side=64)

        def check_resolution(ids):
            widths = self.browser.get_properties(".card img", "naturalWidth")
            self.assertEqual(widths, [64] * len(ids))

        flags = ["--image", "3x8x8", "--recipe", "rita"]
        self.label_two_rounds("images", classes, check_resolution, *flags)

    def write_points(self, ids, labels=None):
        rows = [["name", "x", "y", MARKUP]]
        for row, row_id in enumerate(ids):
            point = [f"{5 * (row % 2) + self.rng.random():.4f}" for _ in range(3)]
            rows.append([row_id, *point])
        if labels:
            rows = [[*row, label] for row, label in zip(rows, ["kind", *labels], strict=True)]
        write_csv(self.directory / "points.csv", rows)
        return "points.csv"

    def test_markup_and_formulas_stay_text(self):
        names = [MARKUP, "=1+1", "@a", "+ve", "-2.5", "a,b;c", "#1", "__proto__", "日本語", "007"]
        names += ["NA", "-1", "'90s"]
        data = self.write_points([f"{name} {copy}" for name in [*names, "'=2"] for copy in "xy"])
        self.run_first_round(data, 20, "--id-column", "name", *QUICK)
        browser = self.browser
        ids = browser.get_row_ids()
        self.assertIn(MARKUP, browser.get_properties(".card dt"))
        for name in names:
            browser.press_keys(" ", name, Keys.ENTER)
        browser.press_keys("?", Keys.ENTER)  # a missing value skips the row
        self.assertEqual(browser.get_class_names(), names)

        def escape_formula(cell):
            is_formula = cell.lstrip("'")[0] in "=+-@" and cell not in ("-2.5", "-1")
            return "'" + cell if is_formula else cell

        path = browser.download_labels()
        self.assertTrue(path.read_bytes().startswith(b"\xef\xbb\xbfid,ask,label,checksum\n"))
        labels = dict(zip(map(escape_formula, ids), map(escape_formula, names), strict=False))
        downloaded = {row["id"]: row["label"] for row in read_csv(path) if row["label"]}
        self.assertEqual(downloaded, labels)
        self.run_next_round(labels)
        self.assertCountEqual(browser.get_class_names(), names)
        self.assertEqual(browser.get_properties("img", "src"), [])

    def test_editing_and_storage(self):
        data = self.write_points([f"row{row}" for row in range(20)])
        self.run_first_round(data, 5, "--id-column", "name", *QUICK)
        browser = self.browser
        browser.press_keys("caterpillar", Keys.ENTER)
        browser.press_keys("cat", Keys.ENTER)  # a prefix of a class is a class of its own
        browser.press_keys("PILL", Keys.TAB, Keys.ENTER)
        browser.press_keys("CAT", Keys.ENTER)
        browser.press_keys("typo", Keys.ESCAPE)
        expected = ["caterpillar", "cat", "caterpillar", "cat", ""]
        self.assertEqual(browser.get_answers(), expected)

        browser.press_keys("dgo", Keys.ENTER)
        browser.press_keys(Keys.CONTROL, "z")
        self.assertEqual(browser.get_class_names(), ["caterpillar", "cat"])
        browser.press_keys("pil")
        browser.click_class("caterpillar")  # the text that filtered the classes is no answer
        browser.click_card(0)
        browser.click_button("clear")
        browser.press_keys("7", Keys.DOWN)  # no seventh class exists, so the digit is typed
        browser.press_keys("1")  # and now all digits are
        browser.driver.refresh()
        expected = ["7", "1", "caterpillar", "cat", "caterpillar"]
        self.assertEqual(browser.get_answers(), expected)
        browser.find(".help summary").click()
        browser.click_button("reset")
        self.assertEqual(browser.get_answers(), [""] * 5)
        browser.click_button("undo")

        # The answers belong to this round on this data, in this file.
        self.run_first_round(data, 5, "--id-column", "name", *QUICK)
        self.assertEqual(browser.get_answers(), expected)
        self.run_first_round(data, 5, "--id-column", "name", *QUICK, report="other_task.html")
        self.assertEqual(browser.get_answers(), [""] * 5)
        self.write_points([f"row{row}" for row in range(20)])
        self.run_first_round(data, 5, "--id-column", "name", *QUICK)
        self.assertEqual(browser.get_answers(), [""] * 5)

    def test_a_doubted_label_is_kept_until_it_is_corrected(self):
        labels = {f"row{row}": ("even", "odd")[row % 2] for row in range(60)}
        data = self.write_points(list(labels), list((labels | {"row7": "even"}).values()))
        self.run_first_round(data, 0, "--id-column", "name", "--label-column", "kind", *QUICK)
        self.assertEqual(self.browser.get_row_ids(), ["row7"])
        self.check_layout("doubt")
        (row,) = read_csv(self.browser.download_labels())
        self.assertEqual((row["id"], row["ask"], row["label"]), ("row7", "", "even"))
        self.browser.click_class("odd")
        self.run_next_round(labels)


if __name__ == "__main__":
    unittest.main()
