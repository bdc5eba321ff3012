<?php
/**
 * The tab "Settings".
 *
 * @package sitemend
 */

/**
 * The form for the connection, and the one for the settings that other parts of the plugin register.
 */
final class Sitemend_Settings_Tab {
	/**
	 * Prints the tab.
	 *
	 * @param string $typed The address from a form that was refused, or an empty string.
	 */
	public static function show( string $typed ): void {
		echo '<h2>' . esc_html__( 'Connection', 'sitemend' ) . '</h2>';
		if ( Sitemend_Admin_Access::may_connect() ) {
			echo self::connection_form( $typed );
		} else {
			echo Sitemend_Admin_Html::paragraph( __( 'On a network, only a network administrator can set the daemon’s address and token.', 'sitemend' ) );
		}
		echo '<form method="post" action="' . esc_url( admin_url( 'options.php' ) ) . '" class="sitemend-options">';
		settings_fields( 'sitemend' );
		do_settings_sections( 'sitemend' );
		submit_button();
		echo '</form>';
	}

	/**
	 * Draws the form for the address and the token. The token's field is always empty.
	 *
	 * @param string $typed The address from a form that was refused, or an empty string.
	 */
	private static function connection_form( string $typed ): string {
		$saved   = Sitemend_Connection::saved_root();
		$address = $typed ?: (string) Sitemend_Connection::root_of( Sitemend_Daemon::address() );
		$about   = __( 'Where the daemon’s dashboard opens, as this site’s server reaches it.', 'sitemend' );
		if ( Sitemend_Connection::is_unencrypted( $saved ) ) {
			$about .= "\n" . __( 'The token travels to this address unencrypted. Use `https://` unless the network between the two is private.', 'sitemend' );
		}
		$token = __( 'Whoever runs the daemon makes one with `sitemend tokens add wordpress --deciding`.', 'sitemend' );
		if ( '' !== $saved ) {
			$token = __( 'A token is saved, and is not shown again. Leave this empty to keep it. If you change the address, paste the token again.', 'sitemend' );
		}
		$rows = self::row( 'address', __( 'Daemon’s address', 'sitemend' ), 'type="text" placeholder="http://127.0.0.1:7878" required value="' . Sitemend_Admin_Html::attribute( $address ) . '"', $about )
			. self::row( 'token', __( 'Token', 'sitemend' ), 'type="password" autocomplete="new-password"', $token );
		$html = Sitemend_Admin_Html::form( 'connect', array(), __( 'Test and save the connection', 'sitemend' ), 'button button-primary', "<table class=\"form-table\" role=\"presentation\">$rows</table>" );
		return '' === $saved ? $html : $html . Sitemend_Admin_Html::form( 'disconnect', array(), __( 'Disconnect', 'sitemend' ), 'button-link button-link-delete' );
	}

	/**
	 * Draws one field of the form.
	 *
	 * @param string $name            Its name.
	 * @param string $label           Its label.
	 * @param string $attributes_html Its other attributes.
	 * @param string $about           What to put in it.
	 */
	private static function row( string $name, string $label, string $attributes_html, string $about ): string {
		return sprintf(
			'<tr><th scope="row"><label for="sitemend-%1$s">%2$s</label></th><td><input id="sitemend-%1$s" name="%1$s" class="regular-text code" spellcheck="false" %3$s>%4$s</td></tr>',
			$name,
			esc_html( $label ),
			$attributes_html,
			Sitemend_Admin_Html::paragraph( $about, 'description' )
		);
	}
}
