"""Accepts what a strict relay would on a free port of loopback, and writes each mail to inbox.jsonl."""

import asyncio
import email
import email.policy
import json
import ssl
from email.message import EmailMessage

from aiosmtpd.smtp import SMTP, AuthResult, Envelope, LoginPassword, Session


def keep(line: str) -> None:
    with open("inbox.jsonl", "a", encoding="utf-8") as inbox:
        print(line, file=inbox)


def strict_relay_refusal(greeting: str, sent: bytes, mail: EmailMessage) -> str | None:
    if "." not in greeting or greeting.startswith("["):
        return "the greeting is no full host name"
    for header in ("MIME-Version", "Date", "Message-ID", "From"):
        if len(mail.get_all(header, [])) != 1:
            return f"there must be one {header}"
    if not sent.isascii() or any(len(line) > 998 or b"\n" in line for line in sent.split(b"\r\n")):
        return "a line is too long, has a bare line feed, or is not ASCII"
    return "the mail is malformed" if any(part.defects for part in mail.walk()) else None


class Inbox:
    async def handle_RCPT(
        self, _server: SMTP, _session: Session, envelope: Envelope, address: str, _options: list[str]
    ) -> str:
        if address.startswith("nobody@"):
            return "550 no such mailbox"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, _server: SMTP, session: Session, envelope: Envelope) -> str:
        mail = email.message_from_bytes(envelope.original_content or b"", policy=email.policy.default)
        if refusal := strict_relay_refusal(session.host_name or "", envelope.original_content or b"", mail):
            return f"550 {refusal}"
        parts = {part.get_content_type(): part for part in mail.walk() if not part.is_multipart()}
        seen = {
            "to": envelope.rcpt_tos,
            "from": mail["from"],
            "subject": mail["subject"],
            "text": parts["text/plain"].get_content(),
            "parts": {kind: [part["content-id"], str(part.get_content())] for kind, part in parts.items()},
        }
        await asyncio.to_thread(keep, json.dumps(seen))
        return "250 OK"


def log_in(_server: SMTP, _session: Session, _envelope: Envelope, _mechanism: str, given: LoginPassword) -> AuthResult:
    return AuthResult(success=given == (b"sitemend", b"mail-password"), handled=False)


async def main() -> None:
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain("mail.pem", "mail.key")

    def converse() -> SMTP:
        return SMTP(
            Inbox(), hostname="mail", tls_context=tls, require_starttls=True, auth_required=True, authenticator=log_in
        )

    server = await asyncio.get_running_loop().create_server(converse, "127.0.0.1", 0)
    print("port", server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


asyncio.run(main())
