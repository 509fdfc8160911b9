export const essenceOf = (contentType: string): string => contentType.replace(/;.*/s, "").trim().toLowerCase();

/** Whether content of this type is text. Content that states no type is taken for text too. */
export const isTextual = (contentType: string): boolean =>
  /^$|^text\/|[/+-](nd)?(json|jsonl|json-seq|xml|yaml|csv|javascript|graphql|urlencoded)$/.test(essenceOf(contentType));
