// The gateway's process. It takes the coordinator's place, in front of a real Kafka cluster.
import { runBrokerProcess } from "../coordinator/process.ts";
import { Gateway } from "./gateway.ts";

runBrokerProcess((ports) => new Gateway(ports));
