// A person on matrix-js-sdk, Element's encryption, who trusts only cross-signed devices.
// Each line on stdin is a message to send. Each line on stdout is JSON: that it is ready, or an event of the bridge's.

import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

const { modules, url, account, room, ours } = JSON.parse(process.argv[2]);
const tell = (facts) => process.stdout.write(`${JSON.stringify(facts)}\n`);
console.log = console.info = console.debug = console.error;

const load = (file) => import(pathToFileURL(`${modules}/matrix-js-sdk/lib/${file}`));
const sdk = await load("index.js");
const { OnlySignedDevicesIsolationMode, EventShieldColour } = await load("crypto-api/index.js");

const client = sdk.createClient({
  baseUrl: url,
  userId: account.user_id,
  deviceId: account.device_id,
  accessToken: account.access_token,
});
await client.initRustCrypto({ useIndexedDB: false });
const crypto = client.getCrypto();
crypto.setDeviceIsolationMode(new OnlySignedDevicesIsolationMode());
await client.joinRoom(room);

client.on(sdk.MatrixEventEvent.Decrypted, async (event) => {
  if (!ours.includes(event.getSender())) return;
  const content = event.getOriginalContent();
  const info = await crypto.getEncryptionInfoForEvent(event);
  const key = (await crypto.exportRoomKeys()).find((one) => one.session_id === event.getWireContent().session_id);
  tell({
    id: event.getId(),
    sender: event.getSender(),
    session: key?.session_id,
    shared: key && (key["m.shared_history"] ?? key["org.matrix.msc3061.shared_history"] ?? false),
    text: (content["m.new_content"] ?? content).body,
    relation: event.getRelation(),
    failure: event.decryptionFailureReason,
    shield: info && EventShieldColour[info.shieldColour],
  });
});

const prepared = new Promise((done) => client.on(sdk.ClientEvent.Sync, (state) => state === "SYNCING" && done()));
await client.startClient({ threadSupport: true });
await prepared;
await crypto.bootstrapCrossSigning({ authUploadDeviceSigningKeys: (request) => request(null) });
tell({ ready: true });

for await (const line of createInterface({ input: process.stdin })) {
  tell({ sent: (await client.sendTextMessage(room, line)).event_id });
}
process.exit(0);
