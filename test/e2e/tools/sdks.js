// Calls the drop-in endpoint through the official SDKs for Node, and prints the result or error code that each returns.
const { mock } = require("node:test");
const tencent = require("tencentcloud-sdk-nodejs/tencentcloud/services/faceid");
const cloudauth = require("@alicloud/cloudauth20190307");
const { RPCClient } = require("@alicloud/pop-core");

const host = new URL(process.env.VERIFYONCE_URL).host;

function createTencentCaller(profile, httpProfile) {
  return async (secretKey, [Phone, IdCard, Name]) => {
    const client = new tencent.faceid.v20180301.Client({
      credential: { secretId: "orders", secretKey },
      profile: { ...profile, httpProfile: { ...httpProfile, endpoint: host, protocol: "http://" } },
    });
    return (await client.PhoneVerification({ Phone, IdCard, Name })).Result;
  };
}

function createAlibabaCaller(config) {
  return async (accessKeySecret, [mobile, identifyNum, userName]) => {
    const client = new cloudauth.default({ ...config, accessKeyId: "orders", accessKeySecret, endpoint: host, protocol: "HTTP" });
    const request = new cloudauth.Mobile3MetaSimpleVerifyRequest({ paramType: "normal", mobile, identifyNum, userName });
    const { body } = await client.mobile3MetaSimpleVerify(request);
    return body.code === "200" ? body.resultObject.bizCode : body.code;
  };
}

function createPopCoreCaller(options) {
  return async (accessKeySecret, [Mobile, IdentifyNum, UserName]) => {
    const client = new RPCClient({ accessKeyId: "orders", accessKeySecret, endpoint: "http://" + host, apiVersion: "2019-03-07" });
    const parameters = { ParamType: "normal", Mobile, IdentifyNum, UserName };
    return (await client.request("Mobile3MetaSimpleVerify", parameters, options)).ResultObject.BizCode;
  };
}

const sdks = {
  "tencent": createTencentCaller(),
  "tencent GET": createTencentCaller({}, { reqMethod: "GET" }),
  "tencent v1": createTencentCaller({ signMethod: "HmacSHA256" }),
  "tencent v1 GET": createTencentCaller({ signMethod: "HmacSHA1" }, { reqMethod: "GET" }),
  "alibaba": createAlibabaCaller(),
  "alibaba v2": createAlibabaCaller({ signatureAlgorithm: "v2" }),
  "alibaba pop-core": createPopCoreCaller(),
  "alibaba pop-core POST": createPopCoreCaller({ method: "POST" }),
};

const id = "119999196001010019";
const match = ["+86 138 0000 0001", id, "测甲 乙"];
const identities = [match, ["19900000001", id, "O'MADE-UP, J."], ["19920000001", id, "测甲乙"], ["13800000001", id, "测*~!()"]];

async function runWithClockAnHourBehind(call) {
  using timers = mock.timers;
  timers.enable({ apis: ["Date"], now: Date.now() - 3600_000 });
  return await call();
}

(async () => {
  const key = process.env.VERIFYONCE_KEY;
  const getErrorCode = (error) => error.code;
  if (process.argv[2] === "slow") {
    const identity = ["13800000002", id, "测甲乙"];
    const verifiers = [sdks["alibaba"], sdks["alibaba pop-core"]];
    return console.log(...await Promise.all(verifiers.map((verify) => verify(key, identity).catch(getErrorCode))));
  }
  for (const [name, verify] of Object.entries(sdks)) {
    const results = [];
    for (const identity of identities) results.push(await verify(key, identity).catch(getErrorCode));
    results.push(await verify("wrong", match).catch(getErrorCode));
    results.push(await runWithClockAnHourBehind(() => verify(key, match)).catch(getErrorCode));
    console.log(name + ":", ...results);
  }
})();
