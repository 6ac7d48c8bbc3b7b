// node-zookeeper-client under the commands of harness/clients/puppet.py. It has no sync.
const readline = require("node:readline");
const { ACL, Exception, createClient } = require("node-zookeeper-client");

const client = createClient(process.argv[2], { sessionTimeout: Number(process.argv[3]) });

function call(target, method, ...values) {
  return new Promise((resolve, reject) => {
    target[method](...values, (error, ...results) => (error ? reject(error) : resolve(results)));
  });
}

function report(event) {
  console.log(`event ${event.getType()} ${event.getPath()}`);
}

function show(s) {
  const fields = [s.czxid, s.mzxid, s.ctime, s.mtime, s.version, s.cversion, s.aversion];
  fields.push(s.ephemeralOwner, s.dataLength, s.numChildren, s.pzxid);
  return fields.map((field) => (Buffer.isBuffer(field) ? field.readBigInt64BE() : field));
}

async function run(command, path, word, number) {
  switch (command) {
    case "create":
      return call(client, "create", path, Buffer.from(word), Number(number));
    case "get": {
      const [data, stat] = await call(client, "getData", path);
      return [data, ...show(stat)];
    }
    case "set":
      return show(...(await call(client, "setData", path, Buffer.from(word), Number(number))));
    case "children":
      return (await call(client, "getChildren", path))[0];
    case "acl": {
      const [[acl]] = await call(client, "getACL", path);
      return [acl.permission, acl.id.scheme, acl.id.id];
    }
    case "delete":
      await call(client, "remove", path, Number(word));
      break;
    case "auth":
      client.addAuthInfo("digest", Buffer.from(path));
      break;
    case "protect":
      await call(client, "setACL", path, ACL.CREATOR_ALL_ACL);
      break;
    case "watch-data":
      await call(client, "getData", path, report);
      break;
    case "watch-exists":
      await call(client, "exists", path, report);
      break;
    case "watch-children":
      await call(client, "getChildren", path, report);
      break;
    case "multi": {
      const multi = client.transaction().create(`${path}/new`).check(path, Number(word));
      await call(multi.setData(path, Buffer.from("multi")).remove(`${path}/old`), "commit");
      break;
    }
    default:
      throw new Error(`unknown command ${command}`);
  }
  return [];
}

async function main() {
  client.on("connected", () => console.log("state connected"));
  client.on("expired", () => console.log("state expired"));
  client.connect();
  for await (const line of readline.createInterface(process.stdin)) {
    try {
      console.log(["ok", ...(await run(...line.split(" ")))].join(" "));
    } catch (error) {
      if (!(error instanceof Exception)) throw error;
      console.log(`error ${error.getCode()}`);
    }
  }
  client.close();
}

main();
