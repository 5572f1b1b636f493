// Plays a person at the page that creates the App, and prints what they saw. Arguments: .tools, URL, a folder.
const [tools, url, pictures] = process.argv.slice(2);
const { chromium } = require(`${tools}/playwright/node_modules/playwright-core`);

(async () => {
  const browser = await chromium.launch({
    executablePath: `${tools}/bin/chromium`,
    args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"],
  });
  const context = await browser.newContext({ viewport: { width: 960, height: 640 } });
  context.setDefaultTimeout(120_000);
  const page = await context.newPage();
  const seen = { errors: [] };
  page.on("pageerror", (error) => seen.errors.push(error.message));
  const note = async (name) => {
    seen[name] = await page.locator("main").innerText();
    await page.screenshot({ path: `${pictures}/${name}.png` });
  };
  const create = async (name) => {
    await page.getByRole("button", { name: "Create it in the organisation acme" }).click();
    await page.getByLabel("name", { exact: true }).fill(name);
    await page.getByRole("button", { name: "Create GitHub App" }).click();
    await page.locator("main").waitFor();
  };

  await page.goto(url);
  await note("create");
  await page.locator("form").evaluate((form) => (form.action = form.action.replace("state=", "state=wrong")));
  await create("Someone else");
  await note("refused");

  await page.goto(url);
  await create("Ralph for acme");
  await note("install");
  const opening = context.waitForEvent("page");
  await page.getByRole("link", { name: "Install it on GitHub" }).click();
  await (await opening).getByRole("button", { name: "Install" }).click();
  await page.getByRole("heading", { name: "is installed" }).waitFor();
  await note("done");

  await browser.close();
  console.log(JSON.stringify(seen));
})();
