"""A simulated plant's OPC UA server, as a program: python opcua_server.py PORT.

Its history is in the files `*.values`, as they appear. Clients' writes go to `written`.
While a file `bare` exists, it takes no status or time with a value, as many controllers do not.
"""

import asyncio
import json
import os
import sys
from datetime import datetime
from pathlib import Path

from asyncua import Server, ua
from asyncua.crypto.permission_rules import User, UserRole

HISTORISED = ("FT101", "AT102", "Lab.COD")
OTHERS = {
    "Live.Flow": 0.0,
    "Live.COD": 0.0,
    "SetPoint": 2.0,
    "Soft.COD": 0.0,
    "Soft.COD.Upper": 0.0,
    "Soft.COD.Status": "",
    "Soft.COD.Good": False,
}


class Accounts:
    def get_user(self, iserver, username=None, password=None, certificate=None):
        is_known = (username, password) == ("sensor", os.environ["SERVER_PASSWORD"])
        return User(role=UserRole.User) if is_known else None


def record_writes(service):
    write = service.write

    async def recorded(params, *more, **named):
        if params.NodesToWrite[0].NodeId.NamespaceIndex == 0:  # the server's own clock and state
            return await write(params, *more, **named)
        if Path("bare").exists() and any(own.Value.SourceTimestamp for own in params.NodesToWrite):
            return [ua.StatusCode(ua.StatusCodes.BadWriteNotSupported) for _ in params.NodesToWrite]
        row = {}
        for own in params.NodesToWrite:
            is_good = own.Value.StatusCode is None or own.Value.StatusCode.is_good()
            row[own.NodeId.Identifier] = [own.Value.Value.Value, is_good]
            row["time"] = str(own.Value.SourceTimestamp)
        results = await write(params, *more, **named)
        if all(result.is_good() for result in results):
            with open("written", "a") as file:
                file.write(json.dumps(row) + "\n")
        return results

    service.write = recorded


async def follow(server, seen):
    for path in sorted({*Path().glob("*.values")} - seen):
        seen.add(path)
        for time, name, number, is_good in json.loads(path.read_text()):
            status = ua.StatusCode(ua.StatusCodes.Good if is_good else ua.StatusCodes.Uncertain)
            value = ua.DataValue(
                ua.Variant.from_python(number), status, SourceTimestamp=datetime.fromisoformat(time)
            )
            await server.write_attribute_value(ua.NodeId(name, 2), value)
            if name in HISTORISED:
                await server.iserver.history_manager.storage.save_node_value(
                    ua.NodeId(name, 2), value
                )


async def main(port):
    server = Server(user_manager=Accounts())
    await server.init()
    server.set_endpoint(f"opc.tcp://127.0.0.1:{port}")
    await server.load_certificate("server.der")
    await server.load_private_key("server-key.pem")
    server.set_security_policy([ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt])
    await server.register_namespace("urn:simulated")
    history = server.iserver.history_manager.storage
    history.max_history_data_response_size = 150  # fewer than a client asks for
    for name, first in (dict.fromkeys(HISTORISED, 0.0) | OTHERS).items():
        node = await server.nodes.objects.add_variable_with_id(
            ua.NodeId(name, 2), ua.QualifiedName(name, 2), ua.Variant.from_python(first)
        )
        await node.set_writable()
        if name in HISTORISED:
            await node.set_attr_bit(ua.AttributeIds.AccessLevel, ua.AccessLevel.HistoryRead)
            await history.new_historized_node(node.nodeid, None)
    seen = set()
    await follow(server, seen)
    record_writes(server.iserver.attribute_service)
    async with server:
        Path("ready").touch()
        while True:
            await follow(server, seen)
            await asyncio.sleep(0.02)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
