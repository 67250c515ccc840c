"""Build the package from the metadata in settings.ini."""

from configparser import ConfigParser
from pathlib import Path

from setuptools import find_packages, setup

config = ConfigParser()
config.read("settings.ini", encoding="utf-8")
settings = config["DEFAULT"]
extras = {name: text.split() for name, text in config["extras"].items() if name not in settings}

setup(
    version=settings["version"],
    description=settings["description"],
    long_description=Path("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    author=settings["author"],
    license_expression=settings["license"],
    keywords=settings["keywords"].split(),
    install_requires=settings["requirements"].split(),
    extras_require=extras,
    packages=find_packages(include=["blr", "blr.*"]),
    package_data={"blr": ["py.typed", "data/*"]},
    include_package_data=False,
)
