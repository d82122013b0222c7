/** The jar holds one host's cookies, so this stands in for its library's list of public suffixes. */
export function getDomain(host: string): string {
  return host;
}
