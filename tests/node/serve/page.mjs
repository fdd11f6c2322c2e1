// Usage: node page.mjs URL TOKEN CHROMIUM SCREENSHOT. Uses the chat page as a person would.
import { chromium } from "playwright-core";

const [url, token, executablePath, screenshot] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
const seen = { problems: [], hosts: [] };
try {
  const page = await browser.newPage({ viewport: { width: 720, height: 500 } });
  page.on("pageerror", (error) => seen.problems.push(error.message));
  page.on("request", (request) => seen.hosts.push(new URL(request.url()).host));
  const say = async (text) => {
    await page.getByRole("button", { name: "Send" }).waitFor();
    await page.getByLabel("Message").fill(text);
    await page.keyboard.press("Enter");
  };

  await page.goto(url);
  await page.getByLabel("Token").waitFor();
  await page.goto(`${url}/#token=${token}`);
  await say("Order a box of green tea, please.");
  await page.getByRole("button", { name: "Approve" }).waitFor();
  await page.locator("summary").first().click();
  await page.screenshot({ path: screenshot });

  await page.reload();
  await page.getByRole("button", { name: "Approve" }).click();
  await page.locator(".assistant b").getByText("on its way").waitFor();

  await say("Tell a long story.");
  await page.getByText("Once upon").waitFor();
  await page.getByRole("button", { name: "Stop" }).click();
  await page.getByText("Stopped.").waitFor();

  await say("Save this.");
  seen.asked = await page.locator(".interrupt pre").textContent();
  seen.text = await page.getByRole("log").textContent();
  seen.images = await page.locator("main img").count();
  seen.address = page.url();
} finally {
  await browser.close();
}
console.log(JSON.stringify(seen));
