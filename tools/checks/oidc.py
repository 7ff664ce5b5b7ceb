"""Single sign-on through oidc-provider-mock, in real Chromium."""

import base64
import hashlib
import json
from urllib.parse import parse_qs, urlparse

from playwright.sync_api import Page, expect

from checks import harness
from checks.browser import button, go, heading, printed_link, submit, visits
from checks.harness import background, free_port, serve

PEOPLE = [{"sub": subject, "email": "ada@example.com"} for subject in ["ada-1", "twin-2", "boss-3"]]


def as_person(page: Page, subject: str) -> str:
    """Returns the challenge that the provider was sent."""
    heading(page, "Authorize Client")
    query = parse_qs(urlparse(page.url).query)
    assert query["code_challenge_method"] == ["S256"]
    button(page, subject).first.click()
    return query["code_challenge"][0]


def main() -> None:
    port = free_port()
    provider = ["oidc-provider-mock", "--host", "127.0.0.1", "--port", str(port), "--require-nonce", "true"]
    provider += [word for person in PEOPLE for word in ("--user-claims", json.dumps(person))]
    flags = ["--oidc-issuer", f"http://127.0.0.1:{port}", "--oidc-client-id", "iot", "--oidc-client-secret", "word"]
    with background(provider, port), serve(*flags) as api, visits(api) as found:
        api.call("POST", "/v1/domains", {"domain": "acme"})
        page = found.new(api.call("POST", "/v1/domains/acme/invitations", {"role": "editor"}).json["link"])
        button(page, "Use single sign-on").click()
        submit(page, "Continue", {"Choose a username": "ada"})
        with page.expect_request("**/v1/sessions") as request:
            challenge = as_person(page, "ada-1")
        heading(page, "Things")
        sent = request.value.post_data or ""
        digest = hashlib.sha256(json.loads(sent)["code_verifier"].encode()).digest()
        harness.expect(base64.urlsafe_b64encode(digest).decode().rstrip("="), challenge, "an invitee joins, with PKCE")
        harness.expect(harness.request(api.port, "POST", "/v1/sessions", sent).status, 401, "the code works once")
        api.call("PATCH", "/v1/users/ada", {"email": "ada@example.com"})

        page = found.new()
        button(page, "Use single sign-on").click()
        with found.refused(403):
            as_person(page, "twin-2")
            expect(page.get_by_role("alert")).to_contain_text("No user here has this identity")
        button(page, "Use single sign-on").click()
        as_person(page, "ada-1")
        expect(page.get_by_role("link", name="ada")).to_be_visible()
        print("ok: the subject signs in, and another with the same email does not")

        page = found.new(printed_link(api))
        go(page, "admin")
        button(page, "Connect").click()
        as_person(page, "boss-3")
        expect(page.get_by_text("Single sign-on is connected.")).to_be_visible()
        button(page, "Sign out").click()
        button(page, "Use single sign-on").click()
        as_person(page, "boss-3")
        expect(page.get_by_role("link", name="admin")).to_be_visible()
        expect(found.new("/?code=planted&state=guessed").get_by_role("alert")).to_contain_text("not started here")
        print("ok: a user connects their identity, and a planted answer is refused")


if __name__ == "__main__":
    main()
