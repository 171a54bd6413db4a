"""Runs today's programs on the models and labels files that commit e9071e4 saved.

Usage: programs_test.py PROGRAM_DIRECTORY [UNITTEST_ARGS...]
"""

import subprocess
import sys
import tarfile
import tempfile
import unittest
from pathlib import Path

from inputs import WRITERS, Inputs, read_csv

PROGRAM_DIRECTORY = Path(sys.argv.pop(1)).resolve()


def read_numbers(path):
    return [[float(value) for value in line.split()] for line in path.read_text().splitlines()]


def read_given_labels(path):
    """In that commit's format, the asked rows and those with a confidence of 1 are labels."""
    rows = read_csv(path)
    return {row["id"]: row["class"] for row in rows if row["ask"] or row["confidence"] == "1"}


class ReleasedModels(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.scratch = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        with tarfile.open(Path(__file__).parent / "files/programs.tar.xz") as archive:
            archive.extractall(cls.scratch / "released")
        cls.inputs = {kind: Inputs(kind, cls.scratch) for kind in WRITERS}

    def run_program(self, name, *arguments, suffix=".csv"):
        """Returns the path of the output."""
        output = Path(tempfile.mkdtemp(dir=self.scratch), "output" + suffix)
        command = [PROGRAM_DIRECTORY / name, *arguments, "--out", output]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        self.assertEqual(result.returncode, 0, result.stderr)
        return output

    def for_each_kind(self, check):
        for kind, inputs in self.inputs.items():
            with self.subTest(kind):
                check(inputs, self.scratch / "released" / kind)

    def check_predictions(self, data, model, expected_path):
        actual_rows = read_csv(self.run_program("label", data, "--model", model))
        for actual, expected in zip(actual_rows, read_csv(expected_path), strict=True):
            self.assertEqual((actual["id"], actual["class"]), (expected["id"], expected["class"]))
            self.assertAlmostEqual(
                float(actual["confidence"]), float(expected["confidence"]), delta=0.0025
            )

    def test_label_models_give_the_same_classes_and_confidences(self):
        def check(inputs, files):
            model = files / "second.model"
            self.check_predictions(inputs.training_path, model, files / "classes.csv")
            self.check_predictions(inputs.later_path, model, files / "later_classes.csv")
            noisy_model = files / "noisy.model"
            self.check_predictions(inputs.later_path, noisy_model, files / "noisy_classes.csv")

        self.for_each_kind(check)

    def test_label_model_gives_the_same_after_it_is_saved_again(self):
        def check(inputs, files):
            model = files / "resaved.model"
            self.run_program(
                "label", inputs.later_path, "--model", files / "noisy.model", "--save", model
            )
            self.check_predictions(inputs.later_path, model, files / "noisy_classes.csv")

        self.for_each_kind(check)

    def test_transfer_models_give_the_same_features(self):
        def check(inputs, files):
            arguments = ["--target", inputs.later_path, "--model", files / "transfer.model"]
            actual_rows = read_numbers(self.run_program("transfer", *arguments, suffix=".txt"))
            expected_rows = read_numbers(files / "features.txt")
            tolerance = 1e-3 * max(abs(value) for row in expected_rows for value in row)
            for actual_row, expected_row in zip(actual_rows, expected_rows, strict=True):
                for actual, expected in zip(actual_row, expected_row, strict=True):
                    self.assertAlmostEqual(actual, expected, delta=tolerance)

        self.for_each_kind(check)

    def test_label_models_take_a_new_round_with_their_labels_file(self):
        def check(inputs, files):
            for name in ("first", "second"):
                labels = files / f"{name}_labels.csv"
                arguments = ["--model", files / f"{name}.model", "--labels", labels]
                rows = read_csv(self.run_program("label", inputs.training_path, *arguments))
                given = {row["id"]: row["class"] for row in rows if row["confidence"] == "1"}
                self.assertEqual(given, read_given_labels(labels))
                correct_count = sum(row["class"] == inputs.classes[row["id"]] for row in rows)
                self.assertGreaterEqual(correct_count, 0.85 * len(inputs.classes))

        self.for_each_kind(check)

    def test_label_models_reject_a_round_without_their_earlier_labels(self):
        def check(inputs, files):
            earlier = read_given_labels(files / "first_labels.csv")
            lines = [
                f"{key},{name}\n" for key, name in inputs.classes.items() if key not in earlier
            ]
            labels = files / "other_labels.csv"
            labels.write_text("id,class\n" + "".join(lines[: 2 * len(earlier)]))
            arguments = ["--model", files / "second.model", "--labels", labels]
            with self.assertRaisesRegex(AssertionError, "Give the earlier file"):
                self.run_program("label", inputs.training_path, *arguments)

        check(self.inputs["numbers"], self.scratch / "released" / "numbers")


if __name__ == "__main__":
    unittest.main()
