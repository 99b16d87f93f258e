"""One self-contained HTML page of evidence."""

from vidmod.report.page import Report

__all__ = ["Report"]
