"""What clients report of exchanges, such as a read-back that failed."""

from dgxlens.recorder.report_queue import hand_in
from dgxlens.records.report import Acknowledgement, Claim, ReportQuery, Reports
from dgxlens.web.endpoints import Call, Endpoint, Right
from dgxlens.web.local import LocalLog


def take_report(call: Call) -> Acknowledgement:
    """An API key speaks for its own exchanges alone."""
    client = None if call.credential.may(Right.OPERATE) else call.token_name
    return hand_in(call.data, call.body, call.token_name, client)


def list_reports(call: Call) -> Reports:
    with LocalLog(call.data) as log:
        return Reports(log.reports(call.query))


ENDPOINTS = [
    Endpoint(
        "POST",
        "/reports",
        take_report,
        needs=Right.REPORT,
        summary="Say that a check of an exchange passed or failed",
        body=Claim,
        answers=Acknowledgement,
    ),
    Endpoint(
        "GET",
        "/reports",
        list_reports,
        needs=Right.READ,
        summary="List what clients reported, newest first",
        query=ReportQuery,
        answers=Reports,
    ),
]
