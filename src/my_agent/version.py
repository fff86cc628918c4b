"""The product's version, which the build reads too."""

VERSION = "0.3.0"
