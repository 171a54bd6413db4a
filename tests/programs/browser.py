"""Drives a labelling page in headless Chromium."""

import os
import shutil
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait


class Browser:
    def __init__(self, download_directory):
        self.download_directory = download_directory
        download_directory.mkdir()
        options = webdriver.ChromeOptions()
        options.add_argument("--headless=new")
        options.add_argument("--no-sandbox")  # required as root
        options.add_argument("--disable-dev-shm-usage")
        options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")  # no network access
        options.add_argument("--blink-settings=primaryPointerType=4")  # a mouse
        options.add_experimental_option(
            "prefs",
            {
                "download.default_directory": str(download_directory),
                "profile.default_content_setting_values.automatic_downloads": 1,
            },
        )
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        service = Service(shutil.which("chromedriver"))
        self.driver = webdriver.Chrome(service=service, options=options)
        self.resize(1280, 800)

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def open(self, path):
        self.driver.get(path.as_uri())

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def get_properties(self, selector, name="textContent"):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e[arguments[1]])"
        return self.driver.execute_script(script, selector, name)

    def get_row_ids(self):
        return self.get_properties(".card header bdi")

    def get_answers(self):
        return self.get_properties(".card input", "value")

    def get_class_names(self):
        return self.get_properties(".classes bdi")

    def press_keys(self, *keys):
        self.driver.switch_to.active_element.send_keys(*keys)

    def click_button(self, name):
        self.find(f"button[name={name}]").click()

    def click_class(self, name):
        self.find(f".classes button:nth-child({self.get_class_names().index(name) + 1})").click()

    def click_card(self, index):
        self.driver.find_elements(By.CSS_SELECTOR, ".card header")[index].click()

    def download_labels(self):
        """Returns the path of the file that the page's next command names."""
        self.click_button("download")
        path = self.download_directory / self.get_next_command().rsplit("/", 1)[1]
        WebDriverWait(self.driver, timeout=20, poll_frequency=0.05).until(
            lambda _: path.exists() and path.stat().st_size > 0
        )
        return path

    def get_next_command(self):
        return self.get_properties(".next code")[0]

    def get_console_messages(self):
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def has_horizontal_overflow(self):
        return self.driver.execute_script(
            "const root = document.documentElement; return root.scrollWidth > root.clientWidth"
        )

    def save_screenshot(self, name):
        if directory := os.environ.get("LAYERWISE_SCREENSHOTS"):
            self.driver.save_screenshot(str(Path(directory, name + ".png")))
