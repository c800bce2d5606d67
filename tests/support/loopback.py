"""What the scripted servers share."""

import socketserver
import sys
import threading


class LoopbackServer(socketserver.ThreadingTCPServer):
    """Serves at `address` and `url` inside its `with`, which fails if a handler did."""

    daemon_threads, request_queue_size = True, 256

    def __init__(self, handler, tls):
        super().__init__(("127.0.0.1", 0), handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.url = f"{'https' if tls else 'http'}://{self.address}"
        self.faults = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()
        return self

    def __exit__(self, *failure):
        self.shutdown()
        self.server_close()
        assert not self.faults

    def handle_error(self, request, client_address):
        if not isinstance(sys.exc_info()[1], OSError):  # readers hang up when they have had enough
            self.faults.append(sys.exc_info()[1])
