// Loads one of our pages as a document.

const TIMEOUT_MS = 30000;

/** Unlike fetch, this parses the page itself, so no script of ours turns a string into markup. */
export function fetchPage(address) {
  return new Promise((resolve) => {
    const request = new XMLHttpRequest();
    request.open("GET", address);
    request.responseType = "document";
    request.timeout = TIMEOUT_MS;
    request.onloadend = () => resolve({ status: request.status, page: request.response });
    request.send();
  });
}
