"""Delivers real notifications: the Standard Webhooks library verifies a webhook, and aiosmtpd receives an email."""

import email
import email.policy
import queue
from email.message import EmailMessage

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import SMTP, Envelope, Session
from standardwebhooks.webhooks import Webhook, WebhookVerificationError

from checks.harness import Api, expect, free_port, report_ok, serve, wait_until
from checks.receiver import receiver

DOMAIN = "/v1/domains/acme"
# The name tries to inject an email header.
THING_NAME = "Kühlraum\r\nBcc: eve@example.com =?utf-8?q?x?="


class Inbox:
    """An SMTP handler that collects emails, and answers the first email for bob with a temporary error."""

    def __init__(self) -> None:
        self.mails: queue.Queue[tuple[list[str], EmailMessage]] = queue.Queue()
        self.refuse_once = {"bob@example.com"}

    async def handle_DATA(self, server: SMTP, session: Session, envelope: Envelope) -> str:
        if self.refuse_once & set(envelope.rcpt_tos):
            self.refuse_once.clear()
            return "451 Try again, says mail.internal"
        mail = email.message_from_bytes(envelope.original_content or b"", EmailMessage, policy=email.policy.default)
        self.mails.put((envelope.rcpt_tos, mail))
        return "250 OK"


def set_up_alerts(api: Api, url: str) -> str:
    """Creates a rule with an email channel and a webhook channel, and returns the webhook's secret."""
    api.call("POST", "/v1/domains", {"domain": "acme", "timezone": "Asia/Tokyo"})
    api.call("POST", f"{DOMAIN}/things", {"thing": "f1", "name": THING_NAME, "units": {"temp": "°C"}})
    for username in ["ada", "bob", "left"]:
        api.call("POST", "/v1/users", {"username": username, "email": f"{username}@example.com"})
        api.call("PUT", f"{DOMAIN}/memberships/{username}", {"role": "viewer"})
    api.call("PUT", f"{DOMAIN}/channels/mail", {"kind": "email", "to": ["ada", "bob", "left"]})
    api.call("DELETE", f"{DOMAIN}/memberships/left")
    secret: str = api.call("PUT", f"{DOMAIN}/channels/hook", {"kind": "webhook", "url": url}).json["secret"]
    api.call("PUT", f"{DOMAIN}/rules/warm", {"field": "temp", "above": 8, "channels": ["hook", "mail"]})
    return secret


def check_mail(api: Api, inbox: Inbox) -> None:
    recipients, mail = inbox.mails.get(timeout=30)
    expect([recipients, mail["bcc"]], [["ada@example.com"], None], "the mail goes to the member, and to nobody else")
    subject = "Firing: Kühlraum  Bcc: eve@example.com = ?utf-8?q?x?=: temp above 8 °C"
    expect(mail["subject"].split(), subject.split(), "the subject names the thing and the condition")
    text = mail.get_content()
    expect(
        ["temp is 9.5 °C" in text, "+09:00 (Asia/Tokyo)" in text], [True, True], "the body has the value and local time"
    )
    wait_until(lambda: api.get(f"{DOMAIN}/channels/mail")["last_error"], "the channel's error")
    error = {"last_error": "mail to `bob`: the SMTP server answered 451"}
    expect(api.get(f"{DOMAIN}/channels/mail"), error, "the channel shows its error")
    expect(inbox.mails.get(timeout=30)[0], ["bob@example.com"], "the retry reaches bob")
    wait_until(lambda: not api.get(f"{DOMAIN}/channels/mail")["last_error"], "the error to clear")
    expect(inbox.mails.qsize(), 0, "nobody gets the email twice")


def main() -> None:
    inbox = Inbox()
    port = free_port()
    smtp = Controller(inbox, hostname="127.0.0.1", port=port)
    smtp.start()
    mail_flags = ["--smtp-url", f"smtp://127.0.0.1:{port}", "--mail-from", "Thingstead <alerts@example.com>"]
    try:
        with receiver() as (url, received), serve("--allow-private-webhooks", *mail_flags) as api:
            verifier = Webhook(set_up_alerts(api, url))
            api.call("POST", f"{DOMAIN}/things/f1/metrics", {"temp": 9.5})
            delivery = received.get(timeout=30)
            fired = {"type": "alert.fired", "data": {"thing": "f1", "rule": "warm", "state": "firing", "value": 9.5}}
            expect(verifier.verify(delivery.body, delivery.headers), fired, "standardwebhooks verifies the delivery")
            try:
                verifier.verify(delivery.body.replace(b"9.5", b"1.5"), delivery.headers)
                raise AssertionError("a changed body was verified")
            except WebhookVerificationError:
                report_ok("standardwebhooks rejects a changed body")
            check_mail(api, inbox)
    finally:
        smtp.stop()


if __name__ == "__main__":
    main()
