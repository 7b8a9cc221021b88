import ipaddr from 'ipaddr.js';
import { DetentError } from '../../guardrails/errors.ts';

const GLOBAL_IPV6 = ipaddr.IPv6.parseCIDR('2000::/3');
const NAT64 = ipaddr.IPv6.parseCIDR('64:ff9b::/96');
// Azure serves each machine's own metadata from this address of the public range.
const AZURE_PLATFORM = '168.63.129.16';

/** Whether an IP address belongs to the public internet. What cannot be parsed does not. */
export function isPublicAddress(address: string): boolean {
  if (!ipaddr.isValid(address)) return false;
  const ip = ipaddr.process(address);
  if (ip instanceof ipaddr.IPv4) return ip.range() === 'unicast' && ip.toString() !== AZURE_PLATFORM;
  // An IPv6-only network reaches every IPv4 address, private ones too, through this prefix.
  if (ip.match(NAT64)) return isPublicAddress(ip.toByteArray().slice(12).join('.'));
  return ip.range() === 'unicast' && ip.match(GLOBAL_IPV6);
}

/** A test for URLs whose host is in a list of `host` and `host:port`. */
export function hostList(hosts: readonly string[]): (url: URL) => boolean {
  const names = new Set(hosts.map(canonicalHost));
  return ({ hostname, port, protocol }) =>
    names.has(hostname) || names.has(`${hostname}:${port || (protocol === 'https:' ? 443 : 80)}`);
}

function canonicalHost(host: string): string {
  const written = ipaddr.IPv6.isValid(host) ? `[${host}]` : host;
  const url = /[/@*]/.test(written) ? null : URL.parse(`http://${written}`);
  if (!url) {
    const forms = 'a host such as "wiki.internal" or "localhost:3000", with no scheme, path or wildcard';
    throw new DetentError('invalid_input', `allowHosts has "${host}". Give ${forms}.`);
  }
  return /:\d+$/.test(written) ? `${url.hostname}:${url.port || 80}` : url.hostname;
}
