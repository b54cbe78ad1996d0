"""Takes schemathesis past the signatures and the 404s, to the handlers. scripts/check-api loads it."""

import hmac
import json
import os
import random
import time
from pathlib import Path
from urllib.parse import urlencode

import requests
import schemathesis
from hypothesis import strategies as st

SECRET = os.environ["WEBHOOK_SECRET"].encode()
# The statuses of an Incident that waits for approval, one that has finished, and a Watch.
KNOWN = json.loads(Path(os.environ["KNOWN_INVESTIGATIONS"]).read_text())
REQUEST = KNOWN[0]["approval_request"]["id"]
REAL = {
    "id": [it["id"] for it in KNOWN],
    "item": [it["id"] for it in KNOWN[1]["post_mortem"]["proposed_action_items"]],
    "provider": ["slack", "github", "datadog"],
    "request_id": [REQUEST],
    "approver_id": KNOWN[0]["authorized_approvers"],
}
# The document cannot describe a vendor's body, so these are spoiled one value at a time.
WEBHOOKS = json.loads(
    Path(__file__).with_name("webhooks.json").read_text().replace("$ID", KNOWN[0]["id"]).replace("$REQUEST", REQUEST)
)

times = st.datetimes().map(lambda it: it.isoformat() + "Z")
scalars = st.one_of(st.text(), times, st.integers(), st.floats(allow_nan=False, allow_infinity=False), st.none())
anything = st.one_of(scalars, st.lists(scalars, max_size=3), st.dictionaries(st.text(), scalars, max_size=3))
chance = random.Random(int(os.environ["SENTINEL_SEED"]))


@st.composite
def spoiled(draw: st.DrawFn, value: object) -> object:
    if not isinstance(value, dict | list) or draw(st.integers(0, 9)) == 9:
        return draw(anything)
    copy = value.copy()
    key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    copy[key] = draw(spoiled(value[key]))
    return copy


@schemathesis.hook
def before_generate_body(context: schemathesis.HookContext, strategy: st.SearchStrategy) -> st.SearchStrategy:
    if samples := WEBHOOKS.get(context.operation.path):
        return st.sampled_from(samples).flatmap(spoiled)
    return strategy


@schemathesis.hook
def before_call(context: schemathesis.HookContext, case: schemathesis.Case, kwargs: dict) -> None:
    """Most requests are about something that exists."""
    for values in [case.path_parameters, case.body if case.path.endswith("/approval") else None]:
        for name in REAL:
            if isinstance(values, dict) and name in values and chance.random() < 0.8:
                values[name] = chance.choice(REAL[name])
    if case.path == "/webhooks/slack" and isinstance(case.body, dict):
        text = json.dumps(case.body)
        kwargs["data"] = urlencode({"payload": text}) if "actions" in case.body else text
    kwargs["auth"] = sign
    kwargs["hooks"] = {"response": end_stream}


def sign(request: requests.PreparedRequest) -> requests.PreparedRequest:
    body = request.body.encode() if isinstance(request.body, str) else request.body or b""
    now = str(int(time.time()))

    def signature(prefix: str = "") -> str:
        return hmac.new(SECRET, prefix.encode() + body, "sha256").hexdigest()

    request.headers["X-PagerDuty-Signature"] = "v1=" + signature()
    request.headers["X-Hub-Signature-256"] = "sha256=" + signature()
    request.headers["X-GitHub-Event"] = "issues"
    request.headers["X-Slack-Request-Timestamp"] = now
    request.headers["X-Slack-Signature"] = "v0=" + signature(f"v0:{now}:")
    return request


def end_stream(response: requests.Response, **_: object) -> None:
    """A stream of events never ends, so only its first chunk is read."""
    if response.headers.get("Content-Type") == "text/event-stream":
        response._content = next(response.iter_content(None))
        response.close()
        response._content_consumed = True
