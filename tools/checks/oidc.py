"""Checks single sign-on through oidc-provider-mock, in Chromium."""

import base64
import hashlib
import json
from urllib.parse import parse_qs, urlparse

from playwright.sync_api import Page, expect

from checks import harness
from checks.browser import BrowserSession, browser_session, button, expect_heading, navigate, sign_in_link, submit
from checks.harness import Server, background, free_port, report_ok, serve

PEOPLE = [{"sub": subject, "email": "ada@example.com"} for subject in ["ada-1", "twin-2", "boss-3"]]


def authorize_as(page: Page, subject: str) -> str:
    """Signs in on the provider's page, and returns the PKCE challenge that the provider received."""
    expect_heading(page, "Authorize Client")
    query = parse_qs(urlparse(page.url).query)
    assert query["code_challenge_method"] == ["S256"]
    button(page, subject).first.click()
    return query["code_challenge"][0]


def check_invitation(session: BrowserSession, api: Server) -> None:
    api.call("POST", "/v1/domains", {"domain": "acme"})
    page = session.open(api.call("POST", "/v1/domains/acme/invitations", {"role": "editor"}).json["link"])
    button(page, "Use single sign-on").click()
    submit(page, "Continue", {"Choose a username": "ada"})
    with page.expect_request("**/v1/sessions") as request:
        challenge = authorize_as(page, "ada-1")
    expect_heading(page, "Things")
    sent = request.value.post_data or ""
    digest = hashlib.sha256(json.loads(sent)["code_verifier"].encode()).digest()
    harness.expect(base64.urlsafe_b64encode(digest).decode().rstrip("="), challenge, "an invitee joins, with PKCE")
    harness.expect(harness.request(api.port, "POST", "/v1/sessions", sent).status, 401, "the code works once")
    api.call("PATCH", "/v1/users/ada", {"email": "ada@example.com"})


def check_sign_in(session: BrowserSession) -> None:
    page = session.open()
    button(page, "Use single sign-on").click()
    with session.expect_refusal(403):
        authorize_as(page, "twin-2")
        expect(page.get_by_role("alert")).to_contain_text("No user here has this identity")
    button(page, "Use single sign-on").click()
    authorize_as(page, "ada-1")
    expect(page.get_by_role("link", name="ada")).to_be_visible()
    report_ok("the linked subject signs in, and another subject with the same email address does not")


def check_connecting_an_identity(session: BrowserSession, api: Server) -> None:
    page = session.open(sign_in_link(api))
    navigate(page, "admin")
    button(page, "Connect").click()
    authorize_as(page, "boss-3")
    expect(page.get_by_text("Single sign-on is connected.")).to_be_visible()
    button(page, "Sign out").click()
    button(page, "Use single sign-on").click()
    authorize_as(page, "boss-3")
    expect(page.get_by_role("link", name="admin")).to_be_visible()
    expect(session.open("/?code=planted&state=guessed").get_by_role("alert")).to_contain_text("not started here")
    report_ok("a user connects their identity, and a forged redirect is refused")


def main() -> None:
    port = free_port()
    provider = ["oidc-provider-mock", "--host", "127.0.0.1", "--port", str(port), "--require-nonce", "true"]
    provider += [word for person in PEOPLE for word in ("--user-claims", json.dumps(person))]
    flags = ["--oidc-issuer", f"http://127.0.0.1:{port}", "--oidc-client-id", "iot", "--oidc-client-secret", "word"]
    with background(provider, port), serve(*flags) as api, browser_session(api) as session:
        check_invitation(session, api)
        check_sign_in(session)
        check_connecting_an_identity(session, api)


if __name__ == "__main__":
    main()
