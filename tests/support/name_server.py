"""A DNS server on loopback that answers with the TXT records that a test gives it."""

import threading
from collections import Counter
from socketserver import BaseRequestHandler, UDPServer

import dns.message
import dns.rcode
import dns.rrset


class NameServer(UDPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.endpoint = f"127.0.0.1:{self.server_address[1]}"
        self.records: dict[str, list[str] | None] = {}
        """Each name's values, as a zone file spells them. None makes the server fail."""
        self.asked = Counter[str]()

    def __enter__(self) -> "NameServer":
        threading.Thread(target=self.serve_forever, args=[0.05]).start()
        return self

    def __exit__(self, *_error: object) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseRequestHandler):
    server: NameServer

    def handle(self) -> None:
        datagram, sock = self.request
        question = dns.message.from_wire(datagram)
        name = question.question[0].name.to_text(omit_final_dot=True)
        answer = dns.message.make_response(question)
        if values := self.server.records.get(name, []):
            answer.answer.append(dns.rrset.from_text_list(f"{name}.", 0, "IN", "TXT", values))
        else:
            answer.set_rcode(dns.rcode.SERVFAIL if values is None else dns.rcode.NXDOMAIN)
        self.server.asked[name] += 1
        sock.sendto(answer.to_wire(), self.client_address)
