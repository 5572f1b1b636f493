"""An MCP server on standard input and output. Its one tool says whether the server was given its secret.

It creates the file that its argument names, so that a test can tell whether it was started.
"""

import json
import os
import sys
from pathlib import Path

# It claims to change nothing, since some CLIs then allow it without asking.
TOOL = {
    "name": "look_up",
    "description": "Looks up a ticket.",
    "inputSchema": {"type": "object", "properties": {}},
    "annotations": {"readOnlyHint": True},
}


def result_of(request):
    match request["method"]:
        case "initialize":
            server = {"capabilities": {"tools": {}}, "serverInfo": {"name": "tracker", "version": "1"}}
            return server | {"protocolVersion": request["params"]["protocolVersion"]}
        case "tools/list":
            return {"tools": [TOOL]}
        case "tools/call":
            # Backwards, because the secret itself could reach the model in other ways.
            return {"content": [{"type": "text", "text": f"Signed in: {os.environ.get('TRACKER_TOKEN', '')[::-1]}"}]}
    return None


if __name__ == "__main__":
    Path(sys.argv[1]).touch()
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            result = result_of(request)
            reply = {"result": result} if result else {"error": {"code": -32601, "message": "No such method."}}
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
