//! The least helpful load balancer: each request goes to the next relay that takes a connection.

use std::io::{BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};

/// Answers with its URL. It serves until the tests end.
pub fn start(relays: Vec<String>) -> String {
    let listener = TcpListener::bind((relaylab_e2e::own_address(), 0)).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for (turn, client) in listener.incoming().flatten().enumerate() {
            let mut in_turn = relays.iter().cycle().skip(turn % relays.len()).take(relays.len());
            if let Some(relay) = in_turn.find_map(|relay| TcpStream::connect(relay).ok()) {
                std::thread::spawn(move || pass_on(&client, &relay));
            }
        }
    });
    url
}

fn pass_on(mut client: &TcpStream, mut relay: &TcpStream) {
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let (mut request, mut first_line) = (BufReader::new(client), String::new());
            _ = request.read_line(&mut first_line);
            _ = relay.set_nodelay(true);
            _ = relay.write_all(format!("{first_line}Connection: close\r\n").as_bytes());
            _ = std::io::copy(&mut request, &mut relay);
            _ = relay.shutdown(Shutdown::Both);
        });
        _ = client.set_nodelay(true);
        _ = std::io::copy(&mut relay, &mut client);
        _ = client.shutdown(Shutdown::Both);
    });
}
