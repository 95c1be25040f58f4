// The package types only its main file, which has the same exports.
declare module "crc-32/crc32c.js" {
  import * as crc from "crc-32";

  export default crc;
}
