"""Stands in for `vllm serve MODEL --uds SOCKET ...`. Like the real one, it has a child process.

It notes each start in the file `../starts.jsonl` beside the model. A model's config may say `"fault"` or `"seconds"`.
"""

import json
import os
import subprocess
import sys
import time
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingUnixStreamServer

import world

MODEL, ARGUMENTS = Path(sys.argv[2]), sys.argv[3:]
CONFIG = json.loads((MODEL / "config.json").read_text())
NAME, SOCKET = (ARGUMENTS[ARGUMENTS.index(flag) + 1] for flag in ("--served-model-name", "--uds"))


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.send("application/json", json.dumps({"data": [{"id": NAME}]}))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        time.sleep(CONFIG.get("seconds", 0.02))
        message = {"role": "assistant", "content": world.reply(NAME, body["messages"][-1]["content"])}
        answer = json.dumps({"choices": [{"index": 0, "message": message, "delta": message, "finish_reason": "stop"}]})
        if body.get("stream"):
            self.send("text/event-stream", f"data: {answer}\n\ndata: [DONE]\n\n")
        else:
            self.send("application/json", answer)

    def send(self, kind, text):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


if "fault" in CONFIG:
    sys.exit(f"(EngineCore pid=1) [core.py:1] ValueError: {CONFIG['fault']}\nThe engine did not start.")
child = subprocess.Popen(["sleep", "3600"])
start = {"name": NAME, "pids": [os.getpid(), child.pid], "actor": os.getppid(), "arguments": ARGUMENTS}
with (MODEL.parent / "starts.jsonl").open("a") as starts:
    print(json.dumps(start | {"cards": os.environ.get("CUDA_VISIBLE_DEVICES")}), file=starts)
ThreadingUnixStreamServer.request_queue_size = 1024
ThreadingUnixStreamServer(SOCKET, Handler).serve_forever()
