/** For the lab's own processes. They speak no TLS, and reading extra certificates would add 40 ms to each start. */
export function childEnvironment(): NodeJS.ProcessEnv {
  return { ...process.env, NODE_EXTRA_CA_CERTS: undefined };
}
