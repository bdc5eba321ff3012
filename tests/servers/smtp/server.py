"""Accepts mail on a free port of loopback, and writes each to inbox.jsonl."""

import asyncio
import email
import email.policy
import json
import ssl

from aiosmtpd.smtp import SMTP, AuthResult, Envelope, LoginPassword, Session


def keep(line: str) -> None:
    with open("inbox.jsonl", "a", encoding="utf-8") as inbox:
        print(line, file=inbox)


class Inbox:
    async def handle_DATA(self, _server: SMTP, _session: Session, envelope: Envelope) -> str:
        mail = email.message_from_bytes(envelope.original_content or b"", policy=email.policy.default)
        seen = {"to": envelope.rcpt_tos, "subject": mail["subject"], "text": mail.get_content()}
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
